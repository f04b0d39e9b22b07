"""Reduces a prompt to what its bill depends on: layers of text, and the markers that end them."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

from promptc.analysis.arrivals import ASSUMED
from promptc.analysis.input_sizes import input_sizes
from promptc.artifact.manifest import ManifestVersion
from promptc.artifact.model import AFTER_TOOLS, DEFAULT_TTLS, LIFETIMES, OFF, Artifact, Breakpoint
from promptc.compiler.residual import bodies_of
from promptc.compiler.settings import Traffic
from promptc.compiler.tokens import text_tokens
from promptc.program.nodes import Body
from promptc.providers.markers import Marker, choose_markers, planned, purpose_of
from promptc.providers.models import CacheRules, rules_for
from promptc.providers.prefix import compact_json

# Stands for a segment's index at the end of a conversation.
HISTORY = 1 << 30


class Layer(NamedTuple):
    """The text up to a breakpoint, or to where a shorter lifetime starts."""

    segment: int
    # Counted from the start of the request.
    tokens: float
    # Those of its own text and of all ahead of it.
    lifetimes: frozenset[str]
    # The prefix hash of each variant, as of the last breakpoint, and how much longer than the mean
    # this layer makes it.
    hashes: Mapping[str, float] = {}

    @property
    def lifetime(self) -> str:
        return max(self.lifetimes, key=LIFETIMES.index)

    @property
    def variants(self) -> int:
        return len(self.hashes) or 1


class Shape(NamedTuple):
    artifact: Artifact
    rules: CacheRules
    # All that is ahead of the history, if there is one.
    layers: tuple[Layer, ...]
    # What each turn of a conversation adds to it.
    turn_tokens: float = 0
    reply_tokens: float = 0

    @property
    def has_history(self) -> bool:
        return self.artifact.history is not None

    @property
    def conversational(self) -> bool:
        return self.has_history or "session" in self.layers[-1].lifetimes

    @property
    def prefix_tokens(self) -> float:
        """Of all that outlives a request."""
        return max((it.tokens for it in self.layers if it.lifetime != "request"), default=0)

    @property
    def first_ttl(self) -> str | None:
        return next(iter(self.markers().values()), None)

    def with_prefix(self, tokens: int) -> "Shape":
        """The same, with its prefix stretched to `tokens`."""
        old = self.prefix_tokens
        layers = (
            it._replace(tokens=min(it.tokens, old) * tokens / old + max(0, it.tokens - old))
            for it in self.layers
        )
        return self._replace(layers=tuple(layers))

    def markers(self) -> dict[int, str]:
        """The TTL at each segment that gets a marker, as the loader chooses them."""
        candidates = [
            Marker((breakpoint.segment, 0), ttl, purpose_of(breakpoint))
            for breakpoint, ttl in planned(self.artifact, self.rules)
            if ttl
        ]
        wish = self.artifact.history_ttl
        if self.has_history and wish != OFF and (ttl := self.rules.ttl(wish)):
            candidates.append(Marker((HISTORY, 0), ttl, "end"))
        chosen = choose_markers(candidates, self.rules.marker_limit)
        return {marker.place[0]: marker.ttl for marker in chosen}

    def cache(self) -> dict[str, str]:
        """The [cache] settings that bear on it, as they stand."""
        settings = {layer.lifetime: OFF for layer in self.layers if layer.lifetime != "request"}
        settings |= {it.lifetime: it.ttl for it in self.artifact.breakpoints}
        return settings | ({"history": self.artifact.history_ttl} if self.has_history else {})

    def with_cache(self, changes: Mapping[str, str]) -> "Shape":
        """What a build would make of it, were these [cache] settings changed."""
        ends = {layer.lifetime: layer.segment for layer in self.layers}
        places = {
            segment: Breakpoint(segment, name, OFF, "build" if name == "build" else "lifetime")
            for name, segment in ends.items()
        }
        places |= {it.segment: it for it in self.artifact.breakpoints}
        changed = (it._replace(ttl=changes.get(it.lifetime, it.ttl)) for it in places.values())
        artifact = self.artifact._replace(
            breakpoints=tuple(sorted(it for it in changed if it.ttl != OFF)),
            history_ttl=changes.get("history", self.artifact.history_ttl),
        )
        return self._replace(artifact=artifact)


def plain_shape(rules: CacheRules, tokens: int, lifetime: str = "build", rest: int = 0) -> Shape:
    """A prefix of one lifetime with the default TTL, and `rest` tokens that are always new."""
    layers = (
        Layer(0, tokens, frozenset({lifetime})),
        Layer(1, tokens + rest, frozenset({lifetime, "request"})),
    )
    shape = Shape(Artifact("", "", ()), rules, layers)
    return shape.with_cache({lifetime: DEFAULT_TTLS.get(lifetime, OFF)})


def shape_of(
    artifact: Artifact, entry: ManifestVersion, traffic: Traffic, rules: CacheRules | None = None
) -> Shape:
    """On the prompt's own model, unless `rules` are given."""
    own = rules_for(artifact.model, artifact.model_rules)
    rules = rules or own
    sizes = _sizes(artifact, rules)
    # The manifest knows what each choice writes, but counts with the prompt's own tokenizer.
    scale = 1.0
    if rules.tokenizer != own.tokenizer:
        scale = sum(sizes.values()) / (sum(_sizes(artifact, own).values()) or 1)
    known = {it.segment: it for it in entry.breakpoints}
    printed = input_sizes(artifact, traffic)
    history = len(artifact.segments) if artifact.history is None else artifact.history

    layers: list[Layer] = []
    lifetimes, hashes = frozenset({"build"}), dict[str, float]()
    text = inputs = 0.0
    for index in range(AFTER_TOOLS, history):
        if index >= 0:
            lifetimes |= {artifact.segments[index].lifetime}
        text += sizes[index]
        inputs += printed.get(index, 0)
        point = known.get(index)
        hashes = dict.fromkeys([it.hash for it in point.prefixes] if point else hashes, 0.0)
        if point and point.exact:
            text = scale * fmean(it.tokens for it in point.prefixes)
            hashes = {it.hash: scale * it.tokens - text for it in point.prefixes}
        layer = Layer(index, text + inputs, lifetimes, hashes)
        open_ended = layers and layers[-1].segment not in known
        if open_ended and (layers[-1].lifetime == layer.lifetime or not layers[-1].tokens):
            layers.pop()
        layers.append(layer)
    turn = sum(sizes[index] + printed.get(index, 0) for index in sizes if index >= history)
    reply = ASSUMED.reply_tokens if traffic.reply_tokens is None else traffic.reply_tokens
    return Shape(artifact, rules, tuple(layers), turn, reply or 0)


def _sizes(artifact: Artifact, rules: CacheRules) -> dict[int, float]:
    sent = (compact_json(tool) for tool in artifact.tools if not tool.get("defer_loading"))
    contents = ("".join(sent), *(segment.content for segment in artifact.segments))
    return dict(enumerate((_size(it, rules.tokenizer) for it in contents), AFTER_TOOLS))


def _size(content: str | Body, tokenizer: str) -> float:
    """Of its own text, with each branch equally likely and each loop run once."""
    if isinstance(content, str):
        return text_tokens(content, tokenizer)
    size = 0.0
    for statement in content:
        bodies = ["".join(statement[1:])] if statement[0] == "text" else bodies_of(statement)
        if sizes := [_size(body, tokenizer) for body in bodies]:
            size += fmean(sizes) if statement[0] == "if" else sizes[0]
    return size
