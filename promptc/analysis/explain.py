"""Takes a prompt apart: its segments, its breakpoints with their reasons, what it could share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from promptc.analysis.breakpoints import is_too_short, keeps_history, marked
from promptc.analysis.diff.lines import common_start
from promptc.analysis.outline import Outline
from promptc.artifact.manifest import ManifestBreakpoint, ManifestVersion
from promptc.artifact.model import OFF, Artifact
from promptc.compiler.pipeline import Compiled
from promptc.compiler.tokens import segment_tokens
from promptc.diagnostics.model import Span
from promptc.program.listing import listing
from promptc.program.nodes import inputs_read
from promptc.providers.models import CacheRules, rules_for
from promptc.providers.prefix import compact_json, prefix_hashes
from promptc.providers.tokens import estimate_tokens
from promptc.providers.tools import tool_level, tool_name

_READERS = {
    "build": "every request reads it",
    "day": "every request of one day reads it",
    "variant": "requests with the same choices read it",
    "tenant": "one tenant's requests read it",
    "session": "one conversation's turns read it",
}
_REASONS = {
    "tools": "ends the tools, which survive an edit to the text",
    "requested": "asked for by {% cache %}",
    "system": "ends the system text, which survives when an image comes or goes",
}


class Part(NamedTuple):
    """A segment, or the tools."""

    # "tools", a role, or "" where a program opens messages itself.
    role: str
    lifetime: str
    # Of the text that it surely writes; its inputs add to that.
    tokens: int
    inputs: list[str]
    text: str
    span: Span | None = None


class Stop(NamedTuple):
    """A breakpoint."""

    point: ManifestBreakpoint
    reason: str
    # Why it leaves no cache entry, always or in conversations.
    caveat: str


class History(NamedTuple):
    ttl: str | None
    reason: str


class Shared(NamedTuple):
    """Other prompts that start as this one does, well past their last common breakpoint."""

    refs: list[str]
    tokens: int
    span: Span


class Explanation(NamedTuple):
    artifact: Artifact
    rules: CacheRules
    # In the order of the prefix.
    steps: list[Part | Stop | History]
    shared: list[Shared]


def explain(compiled: Compiled, others: Iterable[Artifact]) -> Explanation:
    artifact, entry = compiled.artifact, compiled.entry
    assert artifact and entry
    rules = rules_for(artifact.model, artifact.model_rules)
    stops = list(_stops(artifact, entry, rules))
    steps: list[Part | Stop | History] = []
    if artifact.tools:
        names = ", ".join(map(tool_name, artifact.tools))
        steps.append(Part("tools", "build", _tool_tokens(artifact, rules), [], names))
    role = ""
    for index in range(len(artifact.segments) + 1):
        steps += [stop for stop in stops if stop.point.segment == index - 1]
        if index == artifact.history:
            steps.append(_history(artifact, rules))
        for segment in artifact.segments[index : index + 1]:
            role, text = segment.opens or role, listing(segment.content)
            tokens, inputs = segment_tokens(segment, rules.tokenizer), inputs_read(segment.content)
            span = (
                compiled.locate(index, len(text) - len(text.lstrip())).span
                if text.strip()
                else None
            )
            steps.append(Part(role, segment.lifetime, tokens, inputs, text, span))
            role = "" if segment.closes else role
    return Explanation(artifact, rules, steps, list(_shared(compiled, rules, others)))


def _tool_tokens(artifact: Artifact, rules: CacheRules) -> int:
    sent = (compact_json(tool) for tool in artifact.tools if tool_level(rules, tool))
    return sum(estimate_tokens(tool, rules.tokenizer) for tool in sent)


def _stops(artifact: Artifact, entry: ManifestVersion, rules: CacheRules) -> Iterator[Stop]:
    alone, in_conversation = marked(artifact, rules), marked(artifact, rules, conversation=True)
    for index, point in enumerate(entry.breakpoints):
        ending = _REASONS.get(point.reason, f"ends the {point.lifetime} text")
        readers = _READERS.get(point.lifetime, "only an identical request reads it")
        caveat = ""
        if is_too_short(point, rules):
            caveat = f"too short to cache: the model needs {rules.minimum_tokens:,} tokens"
        elif point.ttl and not in_conversation[index]:
            caveat = f"no marker{' in a conversation' * alone[index]}: "
            caveat += f"the model takes {rules.marker_limit}, and others rank higher"
        elif not point.ttl and rules.kind != "automatic":
            caveat = "no marker: the model takes none here"
        reason = ending if point.reason in ("tools", "system") else f"{ending}; {readers}"
        yield Stop(point, reason, caveat)


def _history(artifact: Artifact, rules: CacheRules) -> History:
    if artifact.history_ttl == OFF:
        return History(None, 'earlier turns are not marked, as [cache] has history = "off"')
    ttl = rules.ttl(artifact.history_ttl)
    if not keeps_history(artifact):
        return History(
            ttl, "earlier turns are billed in full: a request value stands ahead of them"
        )
    return History(ttl, "each turn reads the turns before it from the cache")


def _shared(compiled: Compiled, rules: CacheRules, others: Iterable[Artifact]) -> Iterator[Shared]:
    artifact, entry = compiled.artifact, compiled.entry
    assert artifact and entry
    if rules.kind == "automatic":
        return
    outline, head = Outline(artifact), _head(artifact)
    fixed = (n for n, segment in enumerate(artifact.segments) if segment.lifetime != "build")
    text = outline.text[: outline.end_of(next(fixed, len(artifact.segments)) - 1)]
    partings = defaultdict(list)
    for other in others:
        if other.ref != artifact.ref and _head(other) == head:
            theirs = Outline(other)
            alike = common_start(text, theirs.text)
            both = _breakpoint_ends(outline, artifact) & _breakpoint_ends(theirs, other)
            start = max((end for end in both if end <= alike), default=0)
            partings[text.rfind("\n", 0, alike) + 1, start].append(other.ref)
    for (cut, start), refs in sorted(partings.items(), reverse=True):
        tokens = estimate_tokens(text[start:cut], rules.tokenizer)
        if tokens >= rules.minimum_tokens:
            yield Shared(refs, tokens, compiled.locate(*outline.position(cut)).span)


def _breakpoint_ends(outline: Outline, artifact: Artifact) -> set[int]:
    return {outline.end_of(point.segment) for point in artifact.breakpoints}


def _head(artifact: Artifact) -> list[str]:
    """Stands for all that comes ahead of the text: the model, the tools and the settings."""
    return prefix_hashes(artifact, [("system", ["text"])], [(0, 0)])
