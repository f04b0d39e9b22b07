"""Lists every value that a run-time expression can have, where inputs with choices decide it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from promptc.artifact.model import Input
from promptc.compiler.limits import MAX_COMBINATIONS
from promptc.program.faults import Fault
from promptc.program.nodes import Expression, branches, walk
from promptc.program.operations import NAMED_CALLS, Operations
from promptc.program.printing import check_printable
from promptc.program.undefined import Undefined

_STATEFUL = ("own", "namespace", "cycler", "joiner", "assign")


class Unknown(Exception):
    """The values are endless, or too many."""


class Outcomes:
    def __init__(
        self,
        inputs: Sequence[Input],
        definitions: Mapping[int, Expression],
        operations: Operations,
        application_filters: Sequence[str],
    ) -> None:
        self._choices = {found.name: found.possible_values for found in inputs}
        self._definitions = definitions
        self._operations = operations
        self._application_filters = application_filters

    def inputs_behind(self, node: Expression) -> list[str]:
        names: dict[str, None] = {}
        pending, seen = [node], set()
        while pending:
            for found in walk(pending.pop()):
                if found[0] == "input":
                    names[found[1]] = None
                elif found[0] == "var" and found[1] not in seen:
                    seen.add(found[1])
                    pending.append(self._definitions.get(found[1]))
        return list(names)

    def of(
        self, node: Expression, assumptions: Sequence[tuple[Expression, bool]] = ()
    ) -> list[Any]:
        """Those that can arise while the assumptions hold. Raises Unknown."""
        names = [name for name in self.inputs_behind(node) if self._choices[name]]
        choices = [self._choices[name] or () for name in names]
        if prod(map(len, choices)) > MAX_COMBINATIONS:
            raise Unknown
        found: dict[str, Any] = {}
        for combination in product(*choices):
            case = _Case(self, dict(zip(names, combination, strict=True)))
            if all(holds in case.truths(test) for test, holds in assumptions):
                found.update((repr(value), value) for value in case.values(node))
        return list(found.values())


class _Case:
    """One combination of choices. A test that other inputs decide may go either way."""

    def __init__(self, outcomes: Outcomes, chosen: dict[str, Any]) -> None:
        self._outcomes = outcomes
        self._chosen = chosen
        self._variables: dict[int, list[Any]] = {}

    def truths(self, node: Expression) -> set[bool]:
        match node:
            case ["not", operand]:
                return {not truth for truth in self.truths(operand)}
            case ["and" | "or" as operation, first, *rest] if rest:
                goes_on, truths = operation == "and", self.truths(first)
                later = self.truths([operation, *rest] if rest[1:] else rest[0])
                return (truths - {goes_on}) | (later if goes_on in truths else set())
        try:
            return set(map(bool, self.values(node)))
        except Exception:
            return {False, True}

    def values(self, node: Expression) -> list[Any]:
        match node:
            case ["input", name] if name in self._chosen:
                chosen = self._chosen[name]
                return [Undefined(f"`{name}`") if chosen is None else chosen]
            case ["var", number] if number in self._outcomes._definitions:
                if number not in self._variables:
                    values = self.values(self._outcomes._definitions[number])
                    self._variables[number] = _unchanging(values)
                return self._variables[number]
            case ["choose", *_]:
                return list(self._chosen_values(node))
            case ["and" | "or" as operation, first, *rest]:
                goes_on, firsts = operation == "and", self.values(first)
                settled = [value for value in firsts if bool(value) is not goes_on or not rest]
                later = self.values([operation, *rest]) if len(settled) < len(firsts) else []
                return settled + later
            case [_, *_]:
                return self._applied(node)
        return [node]

    def _chosen_values(self, node: list[Any]) -> Iterator[Any]:
        cases, otherwise = branches(node)
        for test, result in cases:
            truths = self.truths(test)
            if True in truths:
                yield from self.values(result)
            if False not in truths:
                return
        yield from self.values(otherwise)

    def _applied(self, node: list[Any]) -> list[Any]:
        operations = self._outcomes._operations
        operation, *operands = node
        if operation in NAMED_CALLS and operands[0] not in self._outcomes._application_filters:
            function = operations.find(operation, operands.pop(0))
        elif operation in operations.functions and operation not in _STATEFUL:
            function = operations.functions[operation]
        else:
            raise Unknown
        choices = [self.values(operand) for operand in operands]
        if prod(map(len, choices)) > MAX_COMBINATIONS:
            raise Unknown
        return [function(*arguments) for arguments in product(*choices)]


def _unchanging(values: list[Any]) -> list[Any]:
    """Raises Unknown for a generator, of which other code may have read a part."""
    try:
        check_printable(values)
    except Fault:
        raise Unknown from None
    return values
