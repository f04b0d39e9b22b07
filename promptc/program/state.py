"""The values that a template can change as it runs. It can change no others."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import Any, NoReturn, Protocol

from promptc.program.faults import unsupported
from promptc.program.undefined import MISSING, Undefined


class Watcher(Protocol):
    def changed(self) -> None: ...
    def escaped(self) -> None: ...


# Set while compiling, which has to learn of each change that only some renders would make.
NEW_WATCHER: ContextVar[Callable[[], Watcher] | None] = ContextVar("new_watcher", default=None)


class Stateful:
    """Members that a template may read have Jinja2's names; the rest start with an underscore."""

    def __init__(self) -> None:
        new_watcher = NEW_WATCHER.get()
        self._watcher = new_watcher() if new_watcher else None


def note_change(value: Stateful) -> None:
    if value._watcher:
        value._watcher.changed()


def note_escape(value: Stateful) -> None:
    """The value is about to be handed to code that runs later."""
    if value._watcher:
        value._watcher.escaped()


class OwnList(list[Any], Stateful):
    def __init__(self, items: Iterable[Any]) -> None:
        list.__init__(self, items)
        Stateful.__init__(self)


class OwnDict(dict[Any, Any], Stateful):
    def __init__(self, items: dict[Any, Any]) -> None:
        dict.__init__(self, items)
        Stateful.__init__(self)


def own(fresh: Any) -> Any:
    """Marks a list or a dict that the template has just made as one that it may change."""
    kind = type(fresh)
    return OwnList(fresh) if kind is list else OwnDict(fresh) if kind is dict else fresh


class Lazy(Stateful):
    """The result of a filter such as `map`: as in Jinja2, it is always true, and is read once."""

    def __init__(self, items: Iterator[Any]) -> None:
        super().__init__()
        self._items = items

    def __iter__(self) -> Iterator[Any]:
        return self if self._watcher else self._items

    def __next__(self) -> Any:
        note_change(self)
        return next(self._items)


class Namespace(Stateful):
    def __init__(self, members: dict[Any, Any]) -> None:
        super().__init__()
        self._members = members


def namespace_member(namespace: Namespace, name: str) -> Any:
    return namespace._members.get(name, MISSING)


def assign_member(namespace: Any, name: str, value: Any) -> None:
    if not isinstance(namespace, Namespace):
        raise TypeError("only a namespace() can have an attribute set")
    note_change(namespace)
    namespace._members[name] = value


class Cycler(Stateful):
    def __init__(self, *items: Any) -> None:
        super().__init__()
        if not items:
            raise TypeError("cycler() needs at least one item")
        self.items = items
        self.pos = 0

    @property
    def current(self) -> Any:
        return self.items[self.pos]

    def next(self) -> Any:
        note_change(self)
        current = self.current
        self.pos = (self.pos + 1) % len(self.items)
        return current

    def reset(self) -> None:
        note_change(self)
        self.pos = 0


class Joiner(Stateful):
    def __init__(self, sep: Any = ", ") -> None:
        super().__init__()
        self.sep = sep
        self.used = False

    def __call__(self) -> Any:
        note_change(self)
        used, self.used = self.used, True
        return self.sep if used else ""


class Loop(Stateful):
    """The `loop` variable. It reads ahead only when asked to, which a loop's filter can notice."""

    def __init__(self, items: Iterable[Any], undefined: type[Undefined], depth0: int = 0) -> None:
        super().__init__()
        self._source = items
        self._rest = iter(items)
        self._undefined = undefined
        self._length: int | None = None
        self._previous = self._current = self._next = self._last_seen = MISSING
        self.index0 = -1
        self.index = 0
        self.depth0 = depth0
        self.depth = depth0 + 1

    def _peek(self) -> Any:
        if self._next is MISSING:
            self._next = next(self._rest, MISSING)
        return self._next

    @property
    def length(self) -> int:
        if self._length is None:
            if isinstance(self._source, Sized):
                self._length = len(self._source)
            else:
                rest = list(self._rest)
                self._rest = iter(rest)
                self._length = self.index + (self._next is not MISSING) + len(rest)
        return self._length

    @property
    def first(self) -> bool:
        return self.index0 == 0

    @property
    def last(self) -> bool:
        return self._peek() is MISSING

    @property
    def revindex(self) -> int:
        return self.length - self.index0

    @property
    def revindex0(self) -> int:
        return self.length - self.index

    @property
    def previtem(self) -> Any:
        return self._undefined("`loop.previtem`") if self.first else self._previous

    @property
    def nextitem(self) -> Any:
        return self._undefined("`loop.nextitem`") if self.last else self._next

    def cycle(self, *items: Any) -> Any:
        return items[self.index0 % len(items)]

    def changed(self, *seen: Any) -> bool:
        note_change(self)
        if self._last_seen == seen:
            return False
        self._last_seen = seen
        return True

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> NoReturn:
        raise unsupported("`loop` cannot be looped over", "loop over the items themselves")

    def __call__(self, *_arguments: Any) -> NoReturn:
        raise TypeError("only a loop marked `recursive` can be called")


def advance(loop: Loop) -> Iterator[Any]:
    """Yields each item, with `loop` describing it."""
    while (item := loop._peek()) is not MISSING:
        loop._previous, loop._current, loop._next = loop._current, item, MISSING
        loop.index0 = loop.index
        loop.index += 1
        yield item
