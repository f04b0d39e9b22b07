"""Works out which files an include can name, and the choices that its inputs then have."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice, product
from typing import NamedTuple, TypeAlias

from jinja2 import nodes

from promptc.adopt.naming import stem_of, words_of
from promptc.compiler.limits import MAX_BRANCHES
from promptc.compiler.sources import canonical_name


class Slot(NamedTuple):
    """A part of a name that an input gives; with no input's name, a part that is unknown."""

    name: str = ""


Pattern: TypeAlias = tuple[str | Slot, ...]
Lookup: TypeAlias = Callable[[str], list[Pattern]]

UNKNOWN: list[Pattern] = [(Slot(),)]
_MAX_SLOTS = 4


def patterns_of(node: nodes.Node, lookup: Lookup) -> list[Pattern]:
    """The forms that an expression's text can take. `lookup` gives those of a name."""
    match node:
        case nodes.Const(value=str() as text):
            return [(text,)]
        case nodes.Name(name=name):
            return lookup(name)
        case nodes.Concat(nodes=parts):
            return _joined([patterns_of(part, lookup) for part in parts])
        case nodes.Add(left=left, right=right):
            return _joined([patterns_of(left, lookup), patterns_of(right, lookup)])
        case nodes.List(items=options) | nodes.Tuple(items=options):
            return _either(options, lookup)
        case nodes.CondExpr(expr1=first, expr2=second) | nodes.Or(left=first, right=second):
            return _either([first, second], lookup)
        case nodes.Filter(name="default" | "d", node=value, args=[fallback, *_]):
            return _either([value, fallback], lookup)
        case nodes.Filter(name="lower" | "trim" | "string", node=nodes.Node() as value):
            return patterns_of(value, lookup)
        case nodes.Mod(left=nodes.Const(value=str() as text), right=right):
            values = right.items if isinstance(right, nodes.Tuple) else [right]
            return _filled(text.split("%s"), values, lookup)
        case nodes.Filter(name="format", node=nodes.Const(value=str() as text), args=values):
            return _filled(text.split("%s"), values, lookup)
        case nodes.Call(node=nodes.Getattr(node=nodes.Const(value=str() as text), attr="format")):
            return _filled(text.split("{}"), node.args, lookup)
    return UNKNOWN


def _either(options: Sequence[nodes.Node | None], lookup: Lookup) -> list[Pattern]:
    found = (pattern for option in options if option for pattern in patterns_of(option, lookup))
    return list(islice(found, MAX_BRANCHES))


def _filled(texts: list[str], values: Sequence[nodes.Node], lookup: Lookup) -> list[Pattern]:
    parts: list[list[Pattern]] = [[(texts[0],)]]
    for value, text in zip(values, texts[1:], strict=False):
        parts += [patterns_of(value, lookup), [(text,)]]
    return _joined(parts)


def _joined(parts: list[list[Pattern]]) -> list[Pattern]:
    patterns = []
    for combination in islice(product(*parts), MAX_BRANCHES):
        pieces: list[str | Slot] = []
        for piece in chain.from_iterable(combination):
            if isinstance(piece, str) and pieces and isinstance(pieces[-1], str):
                pieces[-1] += piece
            else:
                pieces.append(piece)
        # A name is short. This stops at a string that is doubled again and again.
        if len(pieces) > 2 * _MAX_SLOTS + 1 or len(str(pieces)) > 1000:
            return UNKNOWN
        patterns.append(tuple(piece for piece in pieces if piece != ""))
    return patterns


def files_matching(
    pattern: Pattern, names: Collection[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each file that the pattern can name, with the values of the inputs that do so."""
    slots = [piece.name for piece in pattern if isinstance(piece, Slot)]
    if not slots:
        yield canonical_name("".join(map(str, pattern))), {}
    elif len(pattern) == 1 and slots[0]:
        yield from ((name, {slots[0]: name}) for name in _named_like(slots[0], names))
    elif all(slots) and len(slots) <= _MAX_SLOTS:
        pieces = ("([^/]+)" if isinstance(p, Slot) else re.escape(p) for p in pattern)
        expression = re.compile(re.sub(r"^(\\\.)?/", "", "".join(pieces)))
        for match in filter(None, map(expression.fullmatch, sorted(names))):
            yield match[0], dict(zip(slots, match.groups(), strict=True))


def _named_like(name: str, names: Collection[str]) -> list[str]:
    """An input that is a file's whole name could be any file. These share most words with it."""
    words = {word.removesuffix("s") for word in words_of(name)} - {"file", "filename", "name"}
    shared = {
        file: len(words.intersection(word.removesuffix("s") for word in words_of(stem_of(file))))
        for file in sorted(names)
    }
    most = max(shared.values(), default=0)
    return [file for file, number in shared.items() if number == most] if most else []
