"""Compiles one prompt: header, parse, fold, plan, check, emit. It does no I/O of its own."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from promptc.artifact.codec import artifact_to_json, dump_document
from promptc.artifact.manifest import ManifestVersion
from promptc.artifact.model import LIFETIMES, Artifact
from promptc.compiler.check import placement
from promptc.compiler.check.characters import check_characters
from promptc.compiler.check.stranded import StrandedText
from promptc.compiler.fold.passes import fold_prompt
from promptc.compiler.header import Header, read_header
from promptc.compiler.plan.breakpoints import place_breakpoints
from promptc.compiler.plan.emit import emit_segments, filters_called
from promptc.compiler.plan.flow import Flow
from promptc.compiler.plan.messages import as_messages
from promptc.compiler.plan.prefixes import Prefixes
from promptc.compiler.plan.segments import Draft, draft_segments
from promptc.compiler.residual import Origin, Text, copied, silenced, span_of, statements_in
from promptc.compiler.settings import Settings
from promptc.compiler.sources import SourceFiles
from promptc.diagnostics.model import Diagnostic, Refusal, Span, error, has_errors
from promptc.diagnostics.rules import RULES
from promptc.program.listing import listing, pieces
from promptc.program.nodes import Body
from promptc.providers.models import rules_for

# Folding recurses as templates nest, and the limits on that allow more than Python's default.
_RECURSION_LIMIT = 8000
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass
class Compiled:
    """With an error among the diagnostics, it has no artifact, data or entry."""

    diagnostics: list[Diagnostic]
    header: Header | None
    artifact: Artifact | None = None
    data: bytes | None = None
    entry: ManifestVersion | None = None
    drafts: Sequence[Draft] = field(default=(), repr=False)

    def locate(self, segment: int, offset: int) -> Origin:
        """The source of a character in the listing of a segment, or of its end."""
        assert self.header and self.artifact
        origin = Origin(Span(self.header.file, self.header.body_offset), False)
        # The draft has the origins, and the artifact the numbers that variables are shown with.
        body, content = self.drafts[segment].body, self.artifact.segments[segment].content
        shown = [content] if isinstance(content, str) else [text for text, _ in pieces(content)]
        for text, (_, statement) in zip(shown, pieces(body), strict=False):
            is_text = isinstance(statement, Text)
            origin = statement.origin_at(offset) if is_text else Origin(span_of(statement), True)  # type: ignore[attr-defined]
            if offset < len(text):
                break
            offset -= len(text)
        return origin


class Compiler:
    def __init__(self, files: SourceFiles, defaults: Settings) -> None:
        self._files, self._defaults = files, defaults

    def compile(self, source_name: str, name: str, version: str) -> Compiled:
        header, diagnostics = read_header(source_name, self._files, self._defaults)
        if header is None:
            return Compiled(diagnostics, None)
        compiled = Compiled([], header)
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
        try:
            compiled.diagnostics += _unwaived(diagnostics, header)
            for found in self._stages(compiled, header, name, version):
                compiled.diagnostics += _unwaived([found], header)
        except Refusal as refusal:
            compiled.diagnostics += refusal.diagnostics
        finally:
            sys.setrecursionlimit(limit)
        compiled.diagnostics = sorted(set(compiled.diagnostics))
        return (
            Compiled(compiled.diagnostics, header) if has_errors(compiled.diagnostics) else compiled
        )

    def _stages(
        self, compiled: Compiled, header: Header, name: str, version: str
    ) -> Iterator[Diagnostic]:
        """Fills `compiled` in, so far as the errors yielded up to then allow."""
        folded = fold_prompt(header, self._files)
        yield from folded.diagnostics
        start = Span(header.file, header.body_offset)
        before, history, after, faults = as_messages(
            folded.body, folded.has_roles, header.role, start
        )
        yield from faults

        rules = rules_for(header.model, header.model_rules)
        levels = {declared.name: LIFETIMES.index(declared.per) for declared in header.inputs}
        halves: list[tuple[Body, Span | None]] = [(Flow(before, levels).pruned(), None)]
        if history:
            # A later turn runs alone, so it repeats whatever it needs of the work ahead of it.
            work = silenced(copied(before))
            halves.append((Flow(work + after, levels).pruned(len(work)), history))
            yield from _history_input(header)
        optional = {declared.name for declared in header.inputs if declared.optional}
        drafted: list[list[Draft]] = []
        for body, follows in halves:
            flow = Flow(body, levels)
            yield from StrandedText(header, flow, folded.outcomes, rules.tokenizer).find(
                body, follows
            )
            yield from placement.idle_cache_tags(body, flow, bool(follows))
            if history and not follows:
                yield from placement.volatile_before_history(body, flow)
            if not faults:
                level = LIFETIMES.index("request" if follows else "build")
                drafted.append(draft_segments(body, flow, level, optional))
        if faults:
            return
        prefix = drafted[0]
        yield from placement.unbroken_lines(prefix, rules.tokenizer)
        yield from check_characters(prefix)
        if has_errors(compiled.diagnostics):
            return

        compiled.drafts = [draft for half in drafted for draft in half]
        segments = emit_segments(compiled.drafts)
        has_media = any(statement[0] == "media" for statement in statements_in(folded.body))
        compiled.artifact = artifact = Artifact(
            name=name,
            version=version,
            segments=tuple(segments),
            breakpoints=tuple(place_breakpoints(prefix, header, has_media)),
            history=len(prefix) if history else None,
            history_ttl=header.ttls["history"],
            inputs=header.inputs,
            description=header.description,
            model=header.model,
            max_tokens=header.max_tokens,
            params=header.params,
            tools=header.tools,
            output_schema=header.output_schema,
            model_rules=header.model_rules,
            filters=filters_called(segments, header.jinja.filters),
            undefined=header.jinja.undefined,
        )
        try:
            document = artifact_to_json(artifact)
        except UnicodeEncodeError:
            raise _lone_surrogate(compiled, artifact) from None
        prefixes = Prefixes(artifact, compiled.drafts)
        compiled.entry = ManifestVersion(document["digest"], prefixes.breakpoints())
        compiled.data = dump_document(document)
        yield from prefixes.diagnostics
        yield from placement.below_minimum(compiled.entry.breakpoints, header, rules)
        if header.pin and header.pin != compiled.entry.digest:
            message = f"{artifact.ref} is pinned, and these sources would change it"
            repair = (
                "undo the edit, and make it in a new version with its own copy of the partial;"
                f" or accept it with `promptc pin {artifact.ref}`"
            )
            yield error("pin-changed", header.span("pin"), message, repair)


def _unwaived(diagnostics: Sequence[Diagnostic], header: Header) -> list[Diagnostic]:
    return [d for d in diagnostics if not (d.rule in header.allow and RULES[d.rule].waivable)]


def _history_input(header: Header) -> Iterator[Diagnostic]:
    if any(declared.name == "history" for declared in header.inputs):
        message = "in a prompt with {% history %}, `history=` passes the earlier turns"
        span = header.span("inputs", "history")
        yield error("invalid-setting", span, message, "give this input another name")


def _lone_surrogate(compiled: Compiled, artifact: Artifact) -> Refusal:
    found = (_SURROGATE.search(listing(segment.content)) for segment in artifact.segments)
    span = next(compiled.locate(index, at.start()) for index, at in enumerate(found) if at).span
    message = "this writes half of a surrogate pair, which is not a character"
    return Refusal(
        error("unsupported", span, message, r"write the character itself, or as \U0001F600")
    )
