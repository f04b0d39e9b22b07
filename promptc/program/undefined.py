"""Jinja2's two kinds of undefined value, without the cost of importing Jinja2."""

from collections.abc import Iterator
from typing import Any, NoReturn

from promptc.program.faults import Fault

# Stands where there is no value at all, not even an undefined one.
MISSING: Any = object()


class Undefined:
    """Prints as nothing, is false and empty, and fails at anything else."""

    __slots__ = ("subject",)

    def __init__(self, subject: str) -> None:
        self.subject = subject

    def fail(self, *_arguments: object) -> NoReturn:
        raise Fault(
            f"{self.subject} is undefined",
            "supply it, test it with `is defined`, or give it a `| default(...)`",
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = fail
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = fail
    __pos__ = __neg__ = __int__ = __float__ = __call__ = __getitem__ = fail
    __lt__ = __le__ = __gt__ = __ge__ = fail

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return 0

    def __str__(self) -> str:
        return ""

    def __repr__(self) -> str:
        return "Undefined"

    def __len__(self) -> int:
        return 0

    def __iter__(self) -> Iterator[Any]:
        return iter(())


class StrictUndefined(Undefined):
    """Can only be stored, or tested for."""

    __slots__ = ()
    __eq__ = __hash__ = __str__ = __len__ = __iter__ = Undefined.fail


UNDEFINED_KINDS = {"lenient": Undefined, "strict": StrictUndefined}
