"""Finds the templates at a path, and reads each in its own format."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from promptc.adopt.fields import may_hold_templates, read_fields
from promptc.adopt.model import Hints, Original, obstacle
from promptc.adopt.naming import prompt_name, role_named, stem_of, words_of
from promptc.adopt.prompty import read_prompty
from promptc.compiler.data_files import format_of
from promptc.compiler.settings import JinjaOptions
from promptc.compiler.sources import MAX_FILE_BYTES, decode
from promptc.diagnostics.model import Diagnostic, Refusal, SourceFile, Span, error
from promptc.project.catalogue import SUFFIX
from promptc.project.config import CONFIG_FILE
from promptc.project.folders import FolderStore

_TEMPLATE_ENDINGS = {".j2", ".jinja", ".jinja2", ".jj2", ".njk", ".tmpl", ".tpl", ".template"}
_TEMPLATE_ENDINGS |= {".prompt", ".prompty"}
# Templates only if they hold a tag, or are named as prompts.
_TEXT_ENDINGS = {".md", ".markdown", ".mdx", ".rst", ".txt", ".text", ".xml", ".html", ".htm"}
_ABOUT_THE_PROJECT = re.compile(r"(readme|licen[sc]e|changelog|contributing|notice)(\.|$)", re.I)
_OTHER_PEOPLES = {"node_modules", "site-packages", "__pycache__"}
# ${{ is a CI workflow's, as manuals quote it. The NUL lets UTF-16 through to its own error.
_TAG = re.compile(rb"(?<!\$)\{\0?[{%]")
_HEADER = re.compile(r"\s*\+\+\+[^\S\n]*\n")


@dataclass
class Found:
    originals: list[Original] = field(default_factory=list)
    # By path: why a file cannot be read, and why one that might be a template was passed over.
    broken: dict[str, tuple[Diagnostic, ...]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def shown(path: Path) -> str:
    return normalize("NFC", path.as_posix())


def find_originals(path: Path, hints: Hints, source_dir: Path | None = None) -> Found:
    """`source_dir` is where the prompts will go, which may lie inside `path`."""
    found = Found()
    files = _listed(path, hints, source_dir, found) if path.is_dir() else [(path.name, path)]
    taken: set[str] = set()
    for name, file in files:
        try:
            originals = _read(name, file, hints, bool(hints.files) or file == path, found)
        except Refusal as refusal:
            found.broken[shown(file)] = refusal.diagnostics
        except OSError as failure:
            found.broken[shown(file)] = (_unreadable(shown(file), failure),)
        else:
            for original in originals:
                original.name = _unused(original.name, file.suffix[1:], taken)
            found.originals += originals
    return found


def _listed(
    folder: Path, hints: Hints, source_dir: Path | None, found: Found
) -> Iterator[tuple[str, Path]]:
    store = FolderStore(folder, shown(folder))
    for failure in store.failures:
        name = shown(Path(os.fsdecode(failure.filename)))
        found.broken[name] = (_unreadable(name, failure),)
    inner = ""
    if source_dir and folder.resolve() in source_dir.parents:
        inner = source_dir.relative_to(folder.resolve()).as_posix() + "/"
    # Once it holds prompts, its other files are their partials.
    adopted = any(name.startswith(inner) and name.endswith(SUFFIX) for name in store.names)
    for name, location in sorted(store.paths.items()):
        file, parts = Path(os.fsdecode(location)), name.split("/")
        if _OTHER_PEOPLES.intersection(parts) or (inner and adopted and name.startswith(inner)):
            continue
        if hints.files and not any(
            fnmatchcase(name, glob) or fnmatchcase(parts[-1], glob) for glob in hints.files
        ):
            continue
        if name not in store.links:
            yield name.removeprefix(inner), file
        elif file.is_dir() or _TEMPLATE_ENDINGS.intersection(file.suffixes):
            message = "this is a symbolic link, which promptc does not follow"
            at = Span(SourceFile(shown(file), ""))
            found.broken[shown(file)] = (obstacle(at, message, "name its target instead"),)


def _read(name: str, path: Path, hints: Hints, named: bool, found: Found) -> list[Original]:
    """A file that the user `named` is a template, whatever it looks like."""
    place = PurePosixPath(normalize("NFC", name))
    ending, form = place.suffix.lower(), format_of(name)
    certain = named or bool(_TEMPLATE_ENDINGS.intersection(map(str.lower, place.suffixes)))
    has_fields = form in ("yaml", "toml") or (named and form == "json")
    is_text = ending in _TEXT_ENDINGS and not _ABOUT_THE_PROJECT.match(place.name)
    if not (certain or has_fields or is_text) or place.name == CONFIG_FILE:
        return []
    with path.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if not certain:
        if has_fields and not (hints.fields or may_hold_templates(data)):
            return []
        if is_text and not (_TAG.search(data) or {"prompt", "system"} & {*words_of(place.name)}):
            found.skipped[shown(path)] = "no Jinja tag; name it, or use --match"
            return []
    file = decode(data, shown(path))
    parts = [*place.parts[:-1], stem_of(place.name)]
    options = JinjaOptions(undefined="lenient")._replace(**hints.jinja)
    if has_fields:
        return list(read_fields(file, form, path, parts, options, hints.fields))
    if ending == ".prompty":
        return [read_prompty(file, path, prompt_name(parts), hints)]
    if name.endswith(SUFFIX) and _HEADER.match(file.text):
        found.skipped[file.path] = "a promptc prompt already, which `promptc build` checks"
        return []
    if not file.text.strip():
        found.skipped[file.path] = "empty"
        return []
    original = Original(
        "jinja", prompt_name(parts), path, Span(file), file.text, file.text, options
    )
    original.role = role_named(parts[-1]) or role_named("".join(parts[-2:-1]))
    if data.startswith(b"\xef\xbb\xbf"):
        original.notes.append("the byte-order mark is dropped; Jinja2's file loader prints it")
    return [original]


def _unused(name: str, ending: str, taken: set[str]) -> str:
    """Tells "a.j2" from "a.md", and "a" from "A"."""
    chosen, number = name, 1
    while chosen.casefold() in taken:
        chosen = f"{name}-{ending if number == 1 and ending.isalnum() else number}"
        number += 1
    taken.add(chosen.casefold())
    return chosen


def _unreadable(path: str, failure: OSError) -> Diagnostic:
    message = f"this cannot be read: {failure.strerror}"
    return error("unreadable-file", Span(SourceFile(path, "")), message, "check its permissions")
