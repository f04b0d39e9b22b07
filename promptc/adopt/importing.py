"""Decides what `import` writes: each prompt that builds, renders as before and has a free name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from promptc.adopt.advice import reworded
from promptc.adopt.comparison import Comparison, compare
from promptc.adopt.conversion import OTHER, Conversion
from promptc.adopt.credentials import find_credential
from promptc.adopt.destination import Destination
from promptc.adopt.model import Hints, obstacle
from promptc.adopt.survey import Progress, survey_path
from promptc.compiler.settings import JinjaOptions
from promptc.diagnostics.model import Diagnostic, Refusal, SourceFile, Span
from promptc.project.catalogue import SUFFIX

_ELSEWHERE = "nothing is overwritten; rename one of the two, or import --into another folder"


@dataclass
class Imported:
    label: str
    name: str
    # From the project's root.
    file: str
    # False if an earlier import wrote the same.
    is_new: bool
    jinja: JinjaOptions
    allow: list[str]
    comparison: Comparison
    notes: list[str]


@dataclass
class Import:
    prompts: list[Imported]
    # By label.
    left_out: dict[str, list[Diagnostic]]
    skipped: dict[str, str]


def plan_import(path: Path, hints: Hints, destination: Destination, progress: Progress) -> Import:
    """Adds the files to `destination`, and writes nothing."""
    project = destination.project
    hints = replace(hints, settings=project.settings)
    survey = survey_path(
        path, hints, lambda done, total: progress(done, 2 * total), project.source_dir
    )
    prompts, left_out, total = [], dict(survey.broken), len(survey.conversions)
    for done, conversion in enumerate(survey.conversions):
        progress(total + done, 2 * total)
        try:
            prompts.append(_import(conversion, destination))
        except Refusal as refusal:
            left_out[conversion.original.label] = refusal.diagnostics
    faults = {label: list(map(reworded, found)) for label, found in sorted(left_out.items())}
    return Import(prompts, faults, survey.skipped)


def _import(conversion: Conversion, destination: Destination) -> Imported:
    original, project = conversion.original, destination.project
    allow = sorted({d.rule for d in conversion.diagnostics if d.severity == "error"})
    if allow and not conversion.faults:
        conversion.compile(allow)
    if not conversion.artifact:
        raise Refusal(*(conversion.faults or conversion.diagnostics))
    files = _files(conversion, destination)
    constants = {name: project.settings.vars[name] for name in conversion.constants}
    comparison = compare(conversion, constants)
    name = original.name + SUFFIX
    is_new = not destination.has(name)
    destination.add(files)
    return Imported(
        label=original.label,
        name=original.name,
        file=f"{project.source}/{name}",
        is_new=is_new,
        jinja=original.jinja,
        allow=allow,
        comparison=comparison,
        notes=[*original.notes, *_notes(conversion, comparison)],
    )


def _files(conversion: Conversion, destination: Destination) -> dict[str, bytes]:
    """All that the prompt needs in the source folder. Raises Refusal."""
    original, library = conversion.original, conversion.library

    def refusal(message: str, help: str = _ELSEWHERE, at: Span = original.start) -> Refusal:
        return Refusal(obstacle(at, message, help))

    files = dict(original.attachments)
    for name in sorted(conversion.queries):
        if name.endswith(SUFFIX):
            raise refusal(
                f"it includes {name}, which a build would take for a prompt", "rename that"
            )
        if name in library.on_disk:
            files[name] = library.read(name)
        elif destination.has(name):
            raise refusal(f"it finds no {name} today, and would find the project's")
    files[original.name + SUFFIX] = conversion.source.encode()
    for name, data in files.items():
        text = data.decode(errors="replace")
        if (offset := find_credential(text)) is not None:
            at = Span(SourceFile(library.files.path(name), text), offset)
            if name not in library.on_disk:
                at = Span(original.file, max(original.file.text.find(text[offset:][:20]), 0))
            repair = "take it out of the text; if the model needs it, pass it as an input"
            raise refusal("this looks like a credential, and none is copied", repair, at)
        if objection := destination.objection(name, data):
            raise refusal(objection)
    return files


def _notes(conversion: Conversion, comparison: Comparison) -> Iterator[str]:
    if names := ", ".join(f"`{name}`" for name in conversion.uses.choices):
        other = f' ("{OTHER}" names no file)' if conversion.uses.open_ended else ""
        yield f"an input that names a file takes only its `choices`{other}; check those of {names}"
    for name in conversion.constants:
        yield f"`{name}` now comes from [vars] in promptc.toml, so callers must not pass it"
    if names := ", ".join(sorted(conversion.uses.filters)):
        yield f"give load() the application's filters, which were compared as stand-ins: {names}"
    if conversion.original.role in ("system", "assistant"):
        role = conversion.original.role
        yield f"it is one user message: send its .text, or add {{% {role} %}} and a user turn"
    if comparison.untrimmed:
        yield "Prompty trims a value's whitespace at either end of a message; promptc keeps it"
    if comparison.failing:
        yield f"{comparison.failing} of the given samples lack an input, or fail in Jinja2 too"
    if comparison.refusal:
        yield f"promptc refuses some generated samples that Jinja2 renders: {comparison.refusal}"
    if not comparison.equal:
        yield "Jinja2 renders none of the samples; give real ones with --inputs"
