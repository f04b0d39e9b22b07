"""Counts the work of a build, so that a runaway template stops at the same step everywhere."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from promptc.compiler.limits import BASE_STEPS, STEPS_PER_DATA_ITEM, exceeded
from promptc.diagnostics.model import Span
from promptc.program.limits import check_items
from promptc.program.operations import LAZY_FILTERS

CHARS_PER_STEP = 128
_CONTAINERS = (list, tuple, dict)
_SIZED = (str, range, *_CONTAINERS)
# These take no longer on a large value than on a small one.
_INSTANT = frozenset(
    {"attribute", "item", "list", "tuple", "dict", "range", "namespace", "assign", "not"}
    | {"append", "count", "d", "default", "defined", "first", "get", "last", "length", "none"}
)
# These run Python code for each item, or for each word of a text.
_ITEM_BY_ITEM = LAZY_FILTERS | {"dictsort", "groupby", "join", "max", "min", "sort", "sum"}
_WORD_BY_WORD = frozenset({"format", "striptags", "title", "urlencode", "urlize", "wordwrap", "%"})
_BUILDERS = frozenset({"list", "tuple", "dict", "*", "+"})


class Budget:
    def __init__(self, constants: Mapping[str, Any]) -> None:
        self.steps = BASE_STEPS
        self._constants = constants
        self._extended = False
        # With the value, which keeps its id from being used again.
        self._sizes: dict[int, tuple[int, Any]] = {}

    def overdrawn(self, span: Span) -> None:
        """To be called when `steps` is below zero. Raises Refusal, unless the data earns more."""
        if not self._extended:
            self._extended = True
            self.steps += STEPS_PER_DATA_ITEM * self.size(list(self._constants.values()))
        if self.steps < 0:
            message = f"building this prompt takes more than {BASE_STEPS:,} steps"
            raise exceeded(span, message, "shorten its loops, or end its recursion sooner")

    def charge_operands(self, name: str, operands: Sequence[Any]) -> None:
        if name in _INSTANT:
            return
        for operand in operands:
            if isinstance(operand, _SIZED):
                if name in _ITEM_BY_ITEM:
                    self.steps -= len(operand)
                elif name in _WORD_BY_WORD:
                    self.steps -= len(operand) // 8
                else:
                    self._charge_copy(operand)

    def charge_result(self, name: str, result: Any) -> None:
        if name in _BUILDERS and isinstance(result, _CONTAINERS):
            # A list that holds another twice, and so on, is small in memory but endless to compare.
            check_items(self.size(result))
            self.steps -= len(result) // 4
        elif name not in _INSTANT and isinstance(result, _SIZED):
            self._charge_copy(result)

    def _charge_copy(self, value: Any) -> None:
        self.steps -= len(value) // (CHARS_PER_STEP if isinstance(value, str) else 16)

    def size(self, value: Any) -> int:
        """How many items a value holds, at any depth, with long text counted in steps."""
        if not isinstance(value, _CONTAINERS):
            return 1 + (len(value) // CHARS_PER_STEP if isinstance(value, str) else 0)
        if id(value) not in self._sizes:
            self._sizes[id(value)] = 1, value
            parts: Iterable[Any] = value.values() if isinstance(value, dict) else value
            self._sizes[id(value)] = 1 + sum(map(self.size, parts)), value
        return self._sizes[id(value)][0]
