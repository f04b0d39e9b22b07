"""One logged request, with a key for each prefix of its blocks."""

from collections.abc import Sequence
from functools import lru_cache

from promptc.analysis.audit.model import Place
from promptc.providers.cache_view import MEDIA_KINDS, Block, CacheView
from promptc.providers.tokens import estimate_tokens
from promptc.providers.usage import Usage

# A text longer than all the samples together is sized from them.
_SAMPLES = 8
_SAMPLE_CHARS = 160
# Texts that differ only in a clock have the same samples.
_estimate_sample = lru_cache(maxsize=256)(estimate_tokens)


class Sizes:
    """Estimated tokens of blocks, each worked out once and only when needed."""

    def __init__(self, tokenizer: str) -> None:
        self._tokenizer = tokenizer
        self.known: dict[int, int] = {}

    def of(self, block: Block, digest: int) -> int:
        if (tokens := self.known.get(digest)) is None:
            media = block.kind in MEDIA_KINDS
            tokens = block.tokens(self._tokenizer) if media else self._sampled(block.value)
            self.known[digest] = tokens
        return tokens

    def _sampled(self, text: str) -> int:
        if len(text) <= _SAMPLES * _SAMPLE_CHARS:
            return estimate_tokens(text, self._tokenizer)
        step = len(text) // _SAMPLES
        first = (step - _SAMPLE_CHARS) // 2
        sample = "".join([text[at : at + _SAMPLE_CHARS] for at in range(first, len(text), step)])
        return round(_estimate_sample(sample, self._tokenizer) * len(text) / len(sample))


class Sent:
    """Every block's value is its text. Positions count blocks, and a stop is one past the last."""

    __slots__ = (
        *("_ends", "asked", "blocks", "breakpoints", "digests", "end", "followed", "head", "keys"),
        *("marked", "number", "place", "replied", "sizes", "time", "tools", "turn_keys", "usage"),
        *("automatic", "echoes", "reach", "view"),
    )
    # Set by whoever knows the log: the request's rank in it, and its time in seconds.
    place: Place
    number: int
    time: float | None
    usage: Usage | None

    def __init__(
        self,
        view: CacheView,
        digests: list[int],
        keys: list[int],
        turn_keys: list[int],
        marked: Sequence[int],
        tools: int,
        sizes: Sizes,
    ) -> None:
        self.view, self.blocks, self.sizes, self.marked = view, view.blocks, sizes, marked
        # Of each block alone; of all up to it, settings included; and of the turns up to it.
        self.digests, self.keys, self.turn_keys = digests, keys, turn_keys
        # Where the tools stop, and where the system text does.
        self.tools, self.head = tools, len(keys) - len(turn_keys)
        self.breakpoints = view.breakpoints(marked)
        self.automatic = view.rules.kind != "breakpoints"
        # Where the blocks that it asks to have cached stop.
        self.reach = len(keys) if self.automatic else next(reversed(self.breakpoints), -1) + 1
        # The newest turn runs from `asked` to `end`, and the model's last one starts at `replied`.
        # What lies past `end` is a prefill, which the next request replaces.
        self.end = self.run_start(len(keys), of_model=True)
        self.asked = self.run_start(self.end, of_model=False)
        self.replied = self.run_start(self.asked, of_model=True)
        # Whether a later request has carried its conversation on, or repeated it.
        self.followed = False
        # Whether its turns have been sent behind another prefix too.
        self.echoes = False
        self._ends = [0]

    def run_start(self, stop: int, of_model: bool) -> int:
        """Where the model's blocks, or the others, that come just ahead of `stop` start."""
        blocks, head = self.blocks, self.head
        while stop > head and (blocks[stop - 1].role == "assistant") is of_model:
            stop -= 1
        return stop

    def turn_key(self, stop: int) -> int:
        return self.turn_keys[stop - self.head - 1] if stop > self.head else 0

    def chars(self, start: int, stop: int) -> int:
        return sum([len(block.value) for block in self.blocks[start:stop]])

    def tokens(self, stop: int) -> int:
        """In the first `stop` blocks."""
        ends = self._ends
        for index in range(len(ends) - 1, stop):
            ends.append(ends[-1] + self.sizes.of(self.blocks[index], self.digests[index]))
        return ends[stop]

    def tokens_in(self, index: int, chars: float) -> int:
        """In so many characters of one block."""
        block = self.blocks[index]
        return round(self.sizes.of(block, self.digests[index]) * chars / (len(block.value) or 1))
