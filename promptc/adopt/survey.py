"""Converts every template at a path in memory. Both `lint` and `import` start from that."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from jinja2 import nodes

from promptc.adopt.conversion import Conversion
from promptc.adopt.include_names import Slot, patterns_of
from promptc.adopt.library import Library, root_for
from promptc.adopt.model import Hints, Original
from promptc.adopt.originals import find_originals, shown
from promptc.adopt.places import Places
from promptc.adopt.uses import REFERENCES
from promptc.compiler.data_files import format_of
from promptc.compiler.parse.syntax import too_deep
from promptc.compiler.parse.template import Template
from promptc.diagnostics.model import Diagnostic, Refusal, SourceFile
from promptc.errors import PromptcError

Progress = Callable[[int, int], None]

_DEFINITIONS = (nodes.Macro, nodes.Assign, nodes.AssignBlock, nodes.Import, nodes.FromImport)


@dataclass
class Survey:
    conversions: list[Conversion] = field(default_factory=list)
    # By label: why a template cannot be read, and why a file is no prompt.
    broken: dict[str, tuple[Diagnostic, ...]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def survey_path(
    path: Path, hints: Hints, progress: Progress, source_dir: Path | None = None
) -> Survey:
    """Raises PromptcError if there is no template at all."""
    path = _from_here(path)
    found = find_originals(path, hints, source_dir)
    if not (found.originals or found.broken):
        reasons = [f"\n{name}: {reason}" for name, reason in list(found.skipped.items())[:5]]
        repair = "name a file, or choose files with --match and fields with --field"
        raise PromptcError(f"found no template in {shown(path)}; {repair}{''.join(reasons)}")
    survey = Survey([], found.broken, found.skipped)
    library_at = cache(Library)
    top = path if path.is_dir() else path.parent
    drafts = []
    for original in found.originals:
        try:
            template = _parsed(original)
            library = library_at(_root(original, template, top, hints))
            drafts.append(Conversion(original, template, library, hints))
        except Refusal as refusal:
            survey.broken[original.label] = refusal.diagnostics
        except RecursionError:
            survey.broken[original.label] = too_deep(original.start).diagnostics

    included = {
        draft.library.location(name): (draft.library, name)
        for draft in drafts
        for name in sorted(draft.uses.files)
    }
    for location in included:
        survey.skipped.pop(shown(location), None)
        # A partial need not be valid YAML or TOML.
        if format_of(location.name) != "text":
            survey.broken.pop(shown(location), None)
    for done, draft in enumerate(drafts):
        progress(done, len(drafts))
        original = draft.original
        if original.path in included and original.kind == "field":
            # The file as a whole is a partial, so its fields are no templates of their own.
            continue
        if original.path in included and original.kind == "jinja":
            library, name = included[original.path]
            if library is not draft.library:
                draft = Conversion(original, draft.template, library, hints)
            draft.included_as = name
        if not _writes_text(draft.template):
            survey.skipped[original.label] = "it has no text of its own"
            continue
        draft.compile()
        survey.conversions.append(draft)
    _drop_dependent_partials(survey)
    return survey


def _from_here(path: Path) -> Path:
    """One spelling for each file: from the working folder if it lies there, or else absolute."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100
    return whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole


def _parsed(original: Original) -> Template:
    path = f"<{original.label}>"
    try:
        return Template(SourceFile(path, original.body), 0, original.jinja)
    except Refusal as refusal:
        places = Places(original, path, "", original.body)
        raise Refusal(*map(places.moved, refusal.diagnostics)) from None


def _root(original: Original, template: Template, top: Path, hints: Hints) -> Path | None:
    """None for a template that names no file, whose folder need not even be listed."""
    patterns = [
        pattern
        for node in template.root.find_all(REFERENCES)
        for pattern in patterns_of(node.template, lambda name: [(Slot(name),)])  # type: ignore[attr-defined]
    ]
    if not patterns:
        return None
    return _from_here(hints.root) if hints.root else root_for(original.path, top, patterns)


def _writes_text(template: Template) -> bool:
    return not all(
        isinstance(node, _DEFINITIONS)
        or (
            isinstance(node, nodes.Output)
            and all(isinstance(n, nodes.TemplateData) and not n.data.strip() for n in node.nodes)
        )
        for node in template.root.body
    )


def _drop_dependent_partials(survey: Survey) -> None:
    """A partial that fails alone, as by calling its includer's macro, is no prompt."""
    sound = {
        (conversion.library, name)
        for conversion in survey.conversions
        if not conversion.faults
        for name in conversion.queries
    }
    for conversion in survey.conversions:
        if conversion.faults and (conversion.library, conversion.included_as) in sound:
            survey.skipped[conversion.original.label] = "it works only where it is included"
    survey.conversions = [c for c in survey.conversions if c.original.label not in survey.skipped]
