"""Folds each branch of a choice that is made at run time, and merges what they assign."""

from collections.abc import Callable
from contextlib import ExitStack
from types import TracebackType

from promptc.compiler.fold.folding import Folding
from promptc.compiler.fold.frames import Frame
from promptc.compiler.fold.values import Merge, Value
from promptc.compiler.residual import conditional
from promptc.diagnostics.model import Span
from promptc.program.nodes import Body, Expression
from promptc.program.undefined import MISSING


class Fork:
    """Inside the `with`, each test that has been added is known to be false."""

    def __init__(self, fold: Folding, frame: Frame, span: Span) -> None:
        self._fold, self._span = fold, span
        self._regions = ExitStack()
        self._tests: list[Expression] = []
        self._bodies: list[Body] = []
        self._tables = [frame.values, *([frame.context.variables] if frame.top_level else [])]
        self._outcomes: list[list[dict[str, Value]]] = []

    def __enter__(self) -> "Fork":
        return self

    def when(self, test: Expression, write: Callable[[], object]) -> None:
        with self._fold.uncertain((test, True)):
            self.otherwise(write)
        self._tests.append(test)
        self._regions.enter_context(self._fold.uncertain((test, False)))

    def otherwise(self, write: Callable[[], object]) -> None:
        """Must come last."""
        before = [dict(table) for table in self._tables]
        self._fold.budget.steps -= 4 + len(before[0]) // 8
        with self._fold.aside() as body:
            write()
        self._bodies.append(body)
        self._outcomes.append([dict(table) for table in self._tables])
        for table, saved in zip(self._tables, before, strict=True):
            table.clear()
            table.update(saved)

    def __exit__(
        self, kind: type | None, _error: BaseException | None, _traceback: TracebackType | None
    ) -> None:
        self._regions.close()
        if kind:
            return
        self._fold.body.append(conditional(self._tests, self._bodies, self._span))
        for table, *outcomes in zip(self._tables, *self._outcomes, strict=True):
            for name in dict.fromkeys(name for outcome in outcomes for name in outcome):
                held = [outcome.get(name, MISSING) for outcome in outcomes]
                arms = list(zip(self._bodies, held, strict=True))
                agree = all(value is held[0] for value in held)
                table[name] = held[0] if agree else Merge(self._tests, arms, self._span)
