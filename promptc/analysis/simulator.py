"""Simulates a provider's cache, to say what a series of requests would be billed.

It follows the published rules and counts estimated tokens. It assumes one cache that evicts
nothing early, and an entry that can be read as soon as the request that writes it is sent.
"""

from collections import Counter
from collections.abc import Hashable
from itertools import accumulate
from math import inf
from typing import Any

from rapidfuzz.distance import Prefix as Common

from promptc.analysis.prices import Billed
from promptc.errors import PromptcError
from promptc.providers.body_reader import read_body
from promptc.providers.cache_view import CacheView
from promptc.providers.models import Overrides, rules_for
from promptc.providers.table import TTL_SECONDS


class Rejected(PromptcError):
    """The provider would refuse the request."""


class Prefix:
    """A run of blocks that some request began with. Equal runs are the same object."""

    __slots__ = ("longer", "seconds", "until")

    def __init__(self) -> None:
        self.longer: dict[tuple[Hashable, str], Prefix] = {}
        # The TTL of the entry that ends here, and when it expires.
        self.seconds = 0
        self.until = -inf

    def along(self, view: CacheView) -> list["Prefix"]:
        """The prefix that ends with each of the view's blocks."""
        prefixes = [self]
        for head, block in zip(view.heads(), view.blocks, strict=True):
            longer, key = prefixes[-1].longer, (head, block.text)
            prefixes.append(longer.get(key) or longer.setdefault(key, Prefix()))
        return prefixes[1:]

    def keep(self, at: float, seconds: int) -> None:
        self.seconds, self.until = seconds, at + seconds


class Simulator:
    """One account's cache, of whichever kind the model has. Times are seconds, in order."""

    def __init__(self, model: str | None = None, overrides: Overrides | None = None) -> None:
        """Without `model`, each body's own decides the rules."""
        self._rules = rules_for(model, overrides) if model else None
        self._root = Prefix()
        # Name -> its tokens, and when it expires.
        self._named: dict[str, tuple[int, float]] = {}

    def send(self, body: Any, at: float = 0) -> Billed:
        """`body` is a request's, or its CacheView. Raises Rejected."""
        view = body if isinstance(body, CacheView) else read_body(body, self._rules)
        if rejection := view.rejection():
            raise Rejected(rejection)
        if view.stored:
            return self._read_named(view, view.stored, at)
        if view.rules.kind == "breakpoints":
            return self._at_breakpoints(view, at)
        return self._by_longest_prefix(view, at)

    def create(self, name: str, body: Any, at: float, seconds: float) -> Billed:
        """Stores a named cache, as Gemini's `caches.create` does. Storage is not counted."""
        view = read_body(body, self._rules)
        tokens = _ends(view)[-1]
        if tokens < view.rules.minimum_tokens:
            raise Rejected(f"a named cache needs {view.rules.minimum_tokens} tokens")
        self._named[name] = (tokens, at + seconds)
        return Billed(uncached=tokens)

    def _read_named(self, view: CacheView, name: str, at: float) -> Billed:
        tokens, until = self._named.get(name, (0, -inf))
        if at > until:
            raise Rejected(f"{name} has expired, or never was")
        if any(block.level != "messages" for block in view.blocks):
            raise Rejected("a request on a named cache has its own tools or system text")
        return Billed(uncached=_ends(view)[-1], read=tokens)

    def _at_breakpoints(self, view: CacheView, at: float) -> Billed:
        prefixes, ends = self._root.along(view), _ends(view)
        breakpoints = view.breakpoints()
        hit = max((index for index in view.searched() if at <= prefixes[index].until), default=-1)
        if hit >= 0:
            prefixes[hit].keep(at, prefixes[hit].seconds)
        read = covered = ends[hit + 1]
        written: Counter[str] = Counter()
        for index, ttl in breakpoints.items():
            prefix, end, seconds = prefixes[index], ends[index + 1], TTL_SECONDS[ttl]
            if end < view.rules.minimum_tokens:
                continue
            if index > hit:
                written[ttl] += end - covered
                covered = end
            elif at <= prefix.until:
                # A read renews an entry, but only a write buys a longer TTL.
                seconds = prefix.seconds
            else:
                seconds = min(seconds, prefixes[hit].seconds)
            prefix.keep(at, seconds)
        hits = tuple(index <= hit for index in breakpoints)
        return Billed(ends[-1] - covered, read, dict(written), hits)

    def _by_longest_prefix(self, view: CacheView, at: float) -> Billed:
        rules, ends = view.rules, _ends(view)
        prefixes = self._root.along(view)
        whole = sum(at <= prefix.until for prefix in prefixes)
        read = ends[whole]
        if whole < len(prefixes) and (block := view.blocks[whole]).kind in ("text", "tool"):
            head, own = list(view.heads())[whole], block.text
            siblings = (prefixes[whole - 1] if whole else self._root).longer
            shared = 0
            for key, sibling in list(siblings.items()):
                if at <= sibling.until and key[0] == head:
                    shared = max(shared, Common.similarity(key[1], own))
                elif at > sibling.until and sibling is not prefixes[whole]:
                    del siblings[key]
            read += block._replace(value=own[:shared]).tokens(rules.tokenizer)
        for prefix in prefixes:
            prefix.keep(at, rules.idle_seconds)
        read = read - read % rules.block_tokens if read >= rules.minimum_tokens else 0
        return Billed(ends[-1] - read, read)


def _ends(view: CacheView) -> list[int]:
    """The tokens in the first 0, 1, 2... blocks."""
    return [0, *accumulate(block.tokens(view.rules.tokenizer) for block in view.blocks)]
