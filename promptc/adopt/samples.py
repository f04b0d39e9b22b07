"""Generates inputs that fit how a template uses them, the same on every run."""

from collections.abc import Mapping
from datetime import datetime
from random import Random
from types import SimpleNamespace
from typing import Any

from promptc.adopt.shapes import MAX_DEPTH, Shape

SAMPLES = 32

_SIGN_OF_TYPE = {"string": "text", "integer": "number", "number": "number", "list": "list"}
_MOMENT = datetime(2027, 3, 4, 15, 6, 7)


class _Method:
    """Stands in for a method of one of the application's objects."""

    def __init__(self, result: Any) -> None:
        self._result = result

    def __call__(self, *_arguments: Any, **_named: Any) -> Any:
        return self._result

    def __repr__(self) -> str:
        return f"method({self._result!r})"


def generate(
    inputs: Mapping[str, Mapping[str, Any]], shapes: Mapping[str, Shape], history: str
) -> list[dict[str, Any]]:
    """`inputs` are a header's entries. The first sample fills everything in, the second nothing."""
    samples = {}
    for number in range(SAMPLES):
        maker = _Maker(Random(number), {0: 1.0, 1: 0.0}.get(number, 0.75))
        sample = {
            name: maker.input(name, entry, shapes.get(name) or Shape())
            for name, entry in inputs.items()
            if not (entry.get("optional") or "default" in entry) or maker.fills() or maker.fills()
        }
        if history:
            roles = ("user", "assistant") * maker.length()
            sample[history] = [{"role": role, "content": maker.text(role)} for role in roles]
        samples[repr(sample)] = sample
    return list(samples.values())


class _Maker:
    def __init__(self, random: Random, fullness: float) -> None:
        self._random, self._fullness = random, fullness

    def fills(self) -> bool:
        return self._random.random() < self._fullness

    def length(self) -> int:
        return self._random.randint(1, 3) if self.fills() else 0

    def text(self, name: str) -> str:
        # With what escaping, a second rendering or another encoding would change.
        return f"{name} {self._random.randrange(100)}: <é> & \"{{{{ x }}}}\"\n  and 'more'"

    def input(self, name: str, entry: Mapping[str, Any], shape: Shape) -> Any:
        if "choices" in entry:
            return self._random.choice(entry["choices"])
        kind = entry.get("type")
        if kind == "boolean":
            return self.fills()
        if kind == "object" and not shape.members:
            return self._by_sign("mapping", name, shape, 0)
        if kind in _SIGN_OF_TYPE:
            return self._by_sign(_SIGN_OF_TYPE[kind], name, shape, 0)
        return self._value(name, shape, 0)

    def _value(self, name: str, shape: Shape, depth: int) -> Any:
        signs = shape.signs
        if depth > MAX_DEPTH:
            return [] if shape.inner else self.text(name)
        if "called" in signs:
            return _Method(self._value(name, shape.inner or Shape(), depth + 1))
        if None in shape.constants and not self.fills():
            return None
        if "tuple" in signs:
            return tuple(self._value(name, m, depth + 1) for _, m in sorted(shape.members.items()))
        if shape.members and not signs & {"date", "mapping"}:
            return self._object(shape, depth)
        possible = [sign for sign in ("date", "mapping", "number", "list", "text") if sign in signs]
        if possible:
            # Where uses disagree, as under `is string`, each gets its turn.
            sign = possible[0] if self.fills() else self._random.choice(possible)
            return self._by_sign(sign, name, shape, depth)
        if signs == {"tested"} and not shape.constants and self._random.random() < 0.3:
            return self.fills()
        return self._by_sign("text", name, shape, depth)

    def _by_sign(self, sign: str, name: str, shape: Shape, depth: int) -> Any:
        inner = shape.inner or Shape()
        if sign == "date":
            return _MOMENT
        if sign == "list":
            # A tree ends in empty lists.
            length = self.length() if depth < MAX_DEPTH - 1 else 0
            return [self._value(name, inner, depth + 1) for _ in range(length)]
        if sign == "mapping":
            items = {f"key{n}": self._value(name, inner, depth + 1) for n in range(self.length())}
            return items | self._members(shape, depth)
        if sign == "number":
            near = [c for c in shape.constants if type(c) is int and abs(c) < 10**4] or [2]
            return self._random.choice(near) + self._random.randint(-1, 1)
        known = [value for value in shape.constants if isinstance(value, str | bool)]
        if name == "role":
            return self._random.choice([*known, "user", "assistant"])
        if known and self.fills():
            return self._random.choice(known)
        return self.text(name) if self.fills() or "tested" not in shape.signs else ""

    def _members(self, shape: Shape, depth: int) -> dict[str, Any]:
        return {
            name: self._value(name, member, depth + 1)
            for name, member in shape.members.items()
            if "tested" not in member.signs or self.fills() or self.fills()
        }

    def _object(self, shape: Shape, depth: int) -> Any:
        members = self._members(shape, depth)
        # A dict has no methods but its own, and those hide keys such as "items".
        if any("called" in m.signs or hasattr(dict, name) for name, m in shape.members.items()):
            return SimpleNamespace(**members)
        return members
