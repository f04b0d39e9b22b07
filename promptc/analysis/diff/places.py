"""Finds the file and line behind a difference, in the new sources of one prompt."""

import json
import re
from collections.abc import Iterable
from itertools import product

from rapidfuzz import fuzz, process

from promptc.analysis.diff.edited import Edited
from promptc.artifact.model import OFF, Artifact
from promptc.compiler.pipeline import Compiled
from promptc.compiler.residual import Origin
from promptc.compiler.toml_document import Document
from promptc.diagnostics.model import SourceFile, Span

# Out of 100: how alike a line of data and a line of the prompt must be to be taken for the same.
_ALIKE = 80
_COMPARED_CHARS = 200


class Places:
    def __init__(self, compiled: Compiled, config: Document, edited: Edited) -> None:
        assert compiled.header
        self._compiled, self._header = compiled, compiled.header
        self._config, self._edited = config, edited

    def setting(self, *keys: str) -> Span:
        """Where the header sets a key, or else where promptc.toml does."""
        for document in (self._header.document, self._config):
            if keys[0] in document.values and self._edited(document.file) is not False:
                return document.span(*keys)
        return self._config.span() if self._edited(self._config.file) else self._header.span()

    def start(self) -> Span:
        return Span(self._header.file)

    def is_off(self, lifetime: str) -> bool:
        return self._header.ttls.get(lifetime) == OFF

    def cache_tag(self, artifact: Artifact) -> Span:
        """Of a {% cache %} in an edited file, or else of the prompt that had one."""
        asked = [point.segment for point in artifact.breakpoints if point.reason == "requested"]
        files = [self._header.file, *(self._compiled.locate(n, 0).span.file for n in asked)]
        for file in files:
            tag = re.search(r"\{%[-+]?\s*cache\b", file.text)
            if tag and self._edited(file) is not False:
                return Span(file, tag.start())
        return self.start()

    def tool(self, name: str, words: str = "") -> Span:
        """Of some words in a tool. A tool that is gone was in a file that was edited."""
        spans = self._header.tool_spans
        if name in spans:
            return _at_words(spans[name], words)
        files = (span.file for span in spans.values() if self._edited(span.file))
        return next(map(Span, files), self.setting("tools"))

    def schema(self, words: str) -> Span:
        file = self._header.schema_file
        if file and self._edited(file) is not False:
            return _at_words(Span(file), words)
        return self.setting("output_schema")

    def text(self, positions: Iterable[tuple[int, int]], words: str, line: str) -> Span:
        """Of an edit that touches these positions, the likeliest first, and left `words` in `line`.

        A deletion leaves only its neighbours, and at the edge of an include those are in two files.
        """
        origins = [self._compiled.locate(*position) for position in positions]
        edited = [origin for origin in origins if self._edited(origin.span.file)]
        if edited and not edited[0].printed:
            return edited[0].span
        known = self._edited(self._header.file) is not None
        if (known or any(origin.printed for origin in origins)) and (
            value := self._value(words, line)
        ):
            return value
        if not edited and (include := self._include_of(origins)):
            return include
        included = [origin for origin in origins if origin.span.file is not self._header.file]
        return (edited or ([] if words else included) or origins)[0].span

    def _include_of(self, origins: list[Origin]) -> Span | None:
        """Where an edited file names one of these, which were not edited themselves."""
        files = [self._header.file] if self._edited(self._header.file) else self._edited.partials
        for origin, file in product(origins, files):
            if (found := file.text.find(origin.span.file.path.rpartition("/")[2])) >= 0:
                return Span(file, found)
        return None

    def _value(self, words: str, line: str) -> Span | None:
        """The line of [data] or [vars] that most likely holds a printed value."""
        header = SourceFile(
            self._header.file.path, self._header.file.text[: self._header.body_offset]
        )
        data = [file for files in self._header.value_files.values() for file in files]
        needle = re.compile(rf"(?<!\w){re.escape(words.strip()[:_COMPARED_CHARS])}(?!\w)")
        found = []
        for file in (*data, header, self._config.file):
            if (edited := self._edited(file)) is False:
                continue
            lines = {match.start(): match[0] for match in re.finditer(r".*\w.*", file.text)}
            holding = {at: text for at, text in lines.items() if words and needle.search(text)}
            best = process.extractOne(line[:_COMPARED_CHARS], holding or lines, scorer=fuzz.WRatio)
            if best and (holding or (best[1] >= _ALIKE * (not edited) and file in data)):
                found.append(((bool(holding), best[1]), Span(file, best[2])))
        return max(found, key=lambda pair: pair[0])[1] if found else None


def _at_words(start: Span, words: str) -> Span:
    """Where the words are a whole string or key, or else part of one."""
    quoted = json.dumps(words, ensure_ascii=False)
    for written in (quoted, quoted[1:-1]) if words else ():
        if (found := start.file.text.find(written, start.offset)) >= 0:
            return Span(start.file, found)
    return start
