"""Makes functions from generated source, which reaches every value by a name."""

from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any


class Code:
    def __init__(self, **names: Any) -> None:
        self._names = {"__builtins__": __builtins__, "__name__": __name__, **names}

    def name(self, value: Any) -> str:
        name = f"v{len(self._names)}"
        self._names[name] = value
        return name

    def function(self, source: str) -> Callable[..., Any]:
        """The one function that `source` defines."""
        # Python tunes code to the globals that it runs on, so each function gets its own copy.
        return FunctionType(_compiled(source).replace(), self._names)


@lru_cache(256)
def _compiled(source: str) -> CodeType:
    # The first call of compile() takes a millisecond to set up the `ast` types; exec() does not.
    defined: dict[str, FunctionType] = {}
    exec(source, {}, defined)
    return defined.popitem()[1].__code__
