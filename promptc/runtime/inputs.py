"""Checks the values that an application gives against what the prompt declares."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from typing import Any

from promptc.artifact.model import Artifact, Input
from promptc.errors import InputError
from promptc.providers.media import read_media
from promptc.providers.plain import plain
from promptc.runtime.guards import MOST_VALUES, ValueGuard

_WANTED = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "True or False",
    "date": "a datetime.date",
    "datetime": "a datetime.datetime",
    "list": "a list",
    "object": "a dict or an object",
    "any": "a value that prints the same every time",
}
_MOST_TYPES = 64


class Inputs:
    """What one kind of call takes: a render, or the start or a turn of a conversation."""

    def __init__(self, artifact: Artifact) -> None:
        self._ref = artifact.ref
        self._declared = {declared.name: declared for declared in artifact.inputs}
        self._guards = {
            declared.name: ValueGuard(artifact.ref, declared)
            for declared in artifact.inputs
            if declared.per in MOST_VALUES and not declared.possible_values
        }
        self.fixed: frozenset[str] = frozenset()
        self._preset = {d.name: d.default for d in artifact.inputs if d.default is not None}
        self._required = {d.name for d in artifact.inputs if not d.optional} - set(self._preset)
        # The types that have passed for each input, where any other value of that type would too.
        self._passed: dict[str, set[type]] = {name: set() for name in self._declared}

    def narrowed(
        self,
        preset: Mapping[str, Any],
        fixed: Collection[str],
        needed: Collection[str] | None = None,
    ) -> "Inputs":
        """With `preset` as defaults, `fixed` no longer taken, and at most `needed` required."""
        inputs = Inputs.__new__(Inputs)
        vars(inputs).update(vars(self))
        inputs.fixed = self.fixed.union(fixed)
        inputs._preset = self._preset | {name: snapshot(value) for name, value in preset.items()}
        inputs._required = self._required - inputs.fixed - set(preset)
        if needed is not None:
            inputs._required.intersection_update(needed)
        return inputs

    def check(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The values that a program runs on."""
        values = self.accept(given)
        if missing := self.missing(values):
            listed = ", ".join(map(repr, missing))
            raise InputError(f"{self._ref}: missing input{'s' * (len(missing) > 1)} {listed}")
        return self._preset | values

    def accept(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The given values, checked, less those that are omitted. None of them is required."""
        values = {}
        for name, value in given.items():
            if name not in self._declared or name in self.fixed:
                raise InputError(f"{self._ref}: {self._not_taken(name)}")
            declared = self._declared[name]
            if value is not None or declared.type == "any":
                values[name] = self._accept(declared, value)
        return values

    def missing(self, values: Collection[str]) -> list[str]:
        return [name for name in self._declared if name in self._required and name not in values]

    def shortcut(self, name_of: Callable[[Any], str]) -> tuple[str, str]:
        """Python source: a test that `check` would pass `values` as they are, and its result.

        The test fails for anything unlike an earlier call, and raises KeyError for a missing input.
        """
        taken = [name for name in self._declared if name not in self.fixed]
        if self._required.issuperset(taken):
            tests = [f"len(values) == {len(taken)}"]
        else:
            tests = [f"{name_of(frozenset(taken).issuperset)}(values)"]
        for name in taken:
            key, usual = repr(name), self._usual_values(self._declared[name])
            test = f"type(values[{key}]) is str"
            if self._declared[name].type != "string":
                test = f"type(values[{key}]) in {name_of(self._passed[name])}"
            if usual is not None:
                test += f" and values[{key}] in {name_of(usual)}"
            tests.append(test if name in self._required else f"({key} not in values or {test})")
        result = f"{name_of(self._preset)} | values" if self._preset else "values"
        return " and ".join(tests), result

    def _usual_values(self, declared: Input) -> Collection[Any] | None:
        """The values that need no closer look; None where only the type matters."""
        guard = self._guards.get(declared.name)
        if declared.type in ("image", "document"):
            return ()
        if declared.choices:
            # A set could not tell 1 from True, or hold a list.
            is_plain = set(map(type, declared.choices)) in ({str}, {int})
            return frozenset(declared.choices) if is_plain else ()
        if guard is None:
            return None
        return () if declared.type in ("list", "object", "any") else guard.seen

    def _accept(self, declared: Input, given: Any) -> Any:
        passed, value = self._passed[declared.name], given
        if declared.choices or type(given) not in passed:
            try:
                value = _checked(declared, given)
            except ValueError as wanted:
                raise InputError(f"{self._ref}: input {declared.name!r} must be {wanted}") from None
            if type(value) is type(given) and len(passed) < _MOST_TYPES:
                passed.add(type(given))
        if declared.name in self._guards:
            self._guards[declared.name].see(value)
        return value

    def _not_taken(self, name: str) -> str:
        if name in self._declared:
            return f"input {name!r} is already fixed, by bind() or ahead of the history"
        if name == "history":
            return "history= goes to render() or next(), of a prompt that has {% history %}"
        from difflib import get_close_matches

        if nearest := get_close_matches(name, self._declared, n=1):
            return f"unknown input {name!r}; did you mean {nearest[0]!r}?"
        return f"unknown input {name!r}; its inputs are {', '.join(self._declared) or 'none'}"


def snapshot(value: Any) -> Any:
    """A copy of a value's dicts and lists, to keep. The application's own objects stay shared."""
    try:
        return plain(value, lambda other: other)
    except RecursionError:
        return value


def _checked(declared: Input, value: Any) -> Any:
    """The value to render with. A ValueError says what it must be, and never quotes it."""
    if declared.type in ("image", "document"):
        return read_media(value, declared.type)
    if declared.choices:
        for choice in declared.choices:
            if isinstance(choice, bool) == isinstance(value, bool) and choice == value:
                return choice
        raise ValueError(f"one of {', '.join(map(repr, declared.choices))}")
    found = f"{_WANTED[declared.type]}, not {type(value).__name__}"
    if isinstance(value, Set) and declared.type in ("list", "object", "any"):
        if not hasattr(value, "mapping"):
            raise ValueError(f"{found}, whose order changes from run to run; pass sorted(...)")
    elif isinstance(value, Iterator):
        raise ValueError(f"{found}, which can be read only once; pass list(...)")
    if not _is_a(declared.type, value):
        raise ValueError(found)
    return value


def _is_a(kind: str, value: Any) -> bool:
    if kind == "any":
        return True
    if isinstance(value, str | bool):
        return kind == ("string" if isinstance(value, str) else "boolean")
    if isinstance(value, int | float):
        return kind == "number" or (kind == "integer" and isinstance(value, int))
    if isinstance(value, bytes | bytearray | memoryview):
        return False
    if isinstance(value, Sequence | Set):
        return kind == "list" or (kind == "object" and hasattr(value, "_fields"))
    # By name, because importing these modules would slow every start.
    bases = {(base.__module__, base.__name__) for base in type(value).__mro__}
    for module, name, own in (
        ("datetime", "datetime", "datetime"),
        ("datetime", "date", "date"),
        ("decimal", "Decimal", "number"),
    ):
        if (module, name) in bases:
            return kind == own
    return kind == "object"
