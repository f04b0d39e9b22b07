"""What `lint` finds in existing templates, worst first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from promptc.adopt.advice import reworded
from promptc.adopt.conversion import Conversion
from promptc.adopt.lifetimes import Guess
from promptc.adopt.model import Hints
from promptc.adopt.places import Places
from promptc.adopt.survey import Progress, survey_path
from promptc.compiler.check.stranded import WARNING_TOKENS
from promptc.compiler.inputs import suggests_clock
from promptc.compiler.tokens import text_tokens
from promptc.diagnostics.model import Diagnostic, Span, error, warning
from promptc.providers.models import rules_for

_WORST_FIRST = ("nondeterministic", "clock-in-prefix", "volatile-before-history", "stranded-text")
# These are about a model's cache, and a template is reviewed before any is chosen.
_ABOUT_THE_MODEL = ("below-minimum", "unknown-model")
_PARTIAL = re.compile(r"(^|/)(_[^/]*$|(partials?|includes?|fragments|snippets|macros|layouts)/)")
_ADDRESSES_THE_MODEL = re.compile(
    r"^\W*(you are|you're|act as|your (role|task|job) is)\b", re.I | re.M
)
_ROLE_TAG = re.compile(r"\{% (system|user|assistant) %\}")


class Finding(NamedTuple):
    diagnostic: Diagnostic
    # The labels of the templates that have it.
    templates: list[str]


@dataclass
class Review:
    findings: list[Finding]
    # For each template's label, its inputs.
    inputs: dict[str, dict[str, Guess]]
    skipped: dict[str, str]


def review_path(path: Path, hints: Hints, progress: Progress) -> Review:
    survey = survey_path(path, hints, progress)
    found = [(d, label) for label, diagnostics in survey.broken.items() for d in diagnostics]
    inputs: dict[str, dict[str, Guess]] = {label: {} for label in survey.broken}
    for conversion in survey.conversions:
        label, unread = conversion.original.label, conversion.uses.unread
        # A partial's layout is that of the templates that include it.
        is_partial = _PARTIAL.search(conversion.included_as)
        found += [(d, label) for d in (conversion.faults if is_partial else _findings(conversion))]
        inputs[label] = {name: it for name, it in conversion.guesses.items() if name not in unread}
    return Review(sorted(_merged(found), key=_rank), dict(sorted(inputs.items())), survey.skipped)


def _merged(found: list[tuple[Diagnostic, str]]) -> Iterator[Finding]:
    """A fault in a shared partial is one finding, with the figure of the template it costs most."""
    by_place: dict[object, list[tuple[Diagnostic, str]]] = {}
    for d, label in found:
        key = d.file, d.line, d.column, d.rule, d.severity, d.lifetime or d.message
        by_place.setdefault(key, []).append((d, label))
    for group in by_place.values():
        group.sort(key=lambda pair: -pair[0].tokens)
        worst = group[0][0]
        if worst.tokens != group[-1][0].tokens:
            worst = replace(worst, message=worst.message.replace(" about ", " up to ", 1))
        yield Finding(reworded(worst), list(dict.fromkeys(label for _, label in group)))


def _rank(finding: Finding) -> tuple[str, int, int, Diagnostic]:
    found = finding.diagnostic
    place = (*_WORST_FIRST, found.rule).index(found.rule)
    return found.severity, place, -found.tokens, found


def _findings(conversion: Conversion) -> Iterator[Diagnostic]:
    yield from _clocks(conversion)
    # Inputs of one lifetime strand the same text, so the first of them speaks for all.
    stranded: set[str] = set()
    for found in sorted(conversion.diagnostics, key=lambda found: -found.tokens):
        # With no figure, it rests on two guessed lifetimes and on an input's unknown size.
        is_speculative = found.rule == "stranded-text" and "may be large" in found.message
        if not (is_speculative or found.rule in _ABOUT_THE_MODEL or found.lifetime in stranded):
            stranded |= {found.lifetime} - {""}
            yield found


def _clocks(conversion: Conversion) -> Iterator[Diagnostic]:
    """The compiler sees one message. In the application, history and a question follow it."""
    original, own = conversion.original, conversion.template.file
    for name, span in conversion.uses.written.items():
        guess = conversion.guesses.get(name)
        if not (guess and guess.lifetime == "request" and suggests_clock(name)):
            continue
        if "called" in conversion.uses.inputs[name].signs:
            continue
        subject = f"`{name}` is named like a clock or a nonce"
        repair = "print it in the last user message instead, or print only the date"
        role = _role_at(conversion, span)
        if role == "system":
            message = f"{subject}, and stands in what looks like a system prompt"
            found = error("clock-in-prefix", span, message, repair)
            found = replace(
                found, consequence="each new value rewrites all that follows, history too"
            )
        elif any(d.tokens and d.message.startswith(f"`{name}`") for d in conversion.diagnostics):
            found = error("clock-in-prefix", span, f"{subject}, and fixed text follows it", repair)
        elif not role and _is_long(conversion):
            message = f"{subject}; unless this is the last message, it is in the prefix"
            found = warning("clock-in-prefix", span, message, repair)
        else:
            continue
        yield Places(original, own.path, "", original.body).moved(found)


def _role_at(conversion: Conversion, span: Span) -> str:
    original = conversion.original
    if original.kind == "prompty":
        end = span.offset if span.file is conversion.template.file else 0
        return "".join(_ROLE_TAG.findall(original.body, 0, end)[-1:])
    opens_like_system = any(_ADDRESSES_THE_MODEL.search(text[:400]) for text in _texts(conversion))
    return original.role or ("system" if opens_like_system else "")


def _is_long(conversion: Conversion) -> bool:
    tokenizer = rules_for(None).tokenizer
    return sum(text_tokens(text, tokenizer) for text in _texts(conversion)) >= WARNING_TOKENS


def _texts(conversion: Conversion) -> Iterator[str]:
    yield conversion.original.body
    yield from (file.text for file in conversion.uses.sources)
