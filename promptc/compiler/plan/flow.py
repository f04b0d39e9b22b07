"""Follows inputs through variables and conditions, and drops the work that nothing needs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from promptc.compiler.residual import OUTPUT, bodies_of, has_output, tests_of, with_bodies
from promptc.program.methods import KNOWN_METHODS, LIBRARY_MUTATORS
from promptc.program.nodes import Body, Expression, Node, walk
from promptc.program.operations import LAZY_FILTERS

_STATEFUL = frozenset({"own", "namespace", "cycler", "joiner"})
_GENERATORS = LAZY_FILTERS | {"reverse"}
# Their results hold nothing that could change.
_PLAIN = frozenset({"concat", "capture", "invoke", "test", "not", "in", "==", "!=", "<", ">"})
_PLAIN_FILTERS = frozenset({"count", "int", "join", "length", "string", "tojson", "trim"})


class _Step(NamedTuple):
    """A statement, or only the tests of an `if`. A loop is one step, with all that it holds."""

    statement: Node
    variables: frozenset[int]
    inputs: frozenset[str]
    # What it assigns, and the changeable values that it touches.
    writes: frozenset[int]
    # The tests that it runs under.
    under: "_Step | None"


class Flow:
    def __init__(self, body: Body, levels: Mapping[str, int]) -> None:
        """`levels` gives each input's place among the lifetimes."""
        self.levels = dict(levels)
        self._owned: set[int] = set()
        self._body = body
        self._stateful: set[int] = set()
        self._steps = list(self._flatten(body, None))
        self._sources: dict[int, frozenset[str]] = {}
        # A later step can write what an earlier one reads, so one pass may not be enough.
        while self._propagate() and self._stateful:
            pass
        # Changing an input fails or is the application's affair, but must come before it is read.
        for step in self._steps:
            for receiver in self._changed(step.statement):
                if not self.touches_state(receiver):
                    level = max(
                        self.level(unconditional_part(s.statement)) for s in _outwards(step)
                    )
                    # A loop's own variables are not followed, so any input in it may be the one.
                    names = self.sources(receiver) or self.sources(step.statement)
                    self.levels.update(dict.fromkeys(names, level))

    def sources(self, tree: Expression) -> list[str]:
        """The inputs that decide its value, in order of first use."""
        names: dict[str, None] = {}
        for node in walk(tree):
            if node[0] in ("input", "media"):
                names[node[1]] = None
            elif node[0] == "var":
                names.update(dict.fromkeys(sorted(self._sources.get(node[1], ()))))
        return list(names)

    def level(self, tree: Expression) -> int:
        return max((self.levels[name] for name in self.sources(tree)), default=0)

    def define(self, variable: int, value: Expression) -> None:
        self._sources[variable] = frozenset(self.sources(value))

    def touches_state(self, tree: Expression) -> bool:
        return any(node[0] == "var" and node[1] in self._stateful for node in walk(tree))

    def pruned(self, keep_effects_from: int = 0) -> Body:
        """Only what the output needs, and changes to inputs from that statement on."""
        effective = {id(node) for node in walk(self._body[keep_effects_from:])}
        needed: set[int] = set()
        live: set[int] = set()
        count = -1
        while count < len(live):
            count = len(live)
            for step in reversed(self._steps):
                statement = step.statement
                if id(statement) not in live and (
                    step.writes & needed
                    or _writes_output(statement)
                    or (id(statement) in effective and any(self._changed(statement)))
                ):
                    for kept in _outwards(step):
                        live.add(id(kept.statement))
                        needed |= kept.variables
        return _only(self._body, live)

    def _flatten(self, body: Body, under: _Step | None) -> Iterator[_Step]:
        for statement in body:
            if statement[0] == "text":
                yield _Step(statement, frozenset(), frozenset(), frozenset(), under)
                continue
            found = list(walk(unconditional_part(statement)))
            variables = frozenset(node[1] for node in found if node[0] == "var")
            inputs = frozenset(node[1] for node in found if node[0] in ("input", "media"))
            assigned: frozenset[int] = frozenset()
            if statement[0] in ("set", "def"):
                assigned = frozenset(node[1] for node in walk(statement[1]) if node[0] == "var")
                is_function = statement[0] == "def"
                if variables & self._stateful if is_function else self._holds_state(statement[2]):
                    self._stateful |= assigned
                    self._owned |= assigned if statement[2][0] == "own" else frozenset()
            step = _Step(statement, variables, inputs, assigned | variables & self._stateful, under)
            yield step
            if statement[0] == "if":
                for inner in bodies_of(statement):
                    yield from self._flatten(inner, step)

    def _holds_state(self, node: Expression, consumed: bool = False) -> bool:
        match node:
            case ["var", number]:
                return number in self._stateful
            case ["filter", name, *operands]:
                inner = name == "map" and any(
                    isinstance(named, str) and named in _GENERATORS for named in operands[1:]
                )
                if inner or (name in _GENERATORS and not consumed):
                    return True
                consumes = name not in ("d", "default")
                return name not in _PLAIN_FILTERS and (
                    self._holds_state(operands[0], consumes)
                    or any(map(self._holds_state, operands[1:]))
                )
            case [operation, *operands] if operation not in _PLAIN:
                return operation in _STATEFUL or any(map(self._holds_state, operands))
        return False

    def _changed(self, statement: Node) -> Iterator[Expression]:
        """The values that it may change though the template did not make them."""
        for node in walk(unconditional_part(statement)):
            match node:
                case ["method", _, ["var", number], *_] if number in self._owned:
                    pass
                case ["method", name, receiver, *_] if name in LIBRARY_MUTATORS:
                    yield receiver
                case ["do", ["method", name, receiver, *_]] if name not in KNOWN_METHODS:
                    yield receiver

    def _propagate(self) -> bool:
        grew = False
        for step in self._steps:
            if step.writes:
                names: set[str] = set()
                for outer in _outwards(step):
                    names.update(outer.inputs, *(self._sources.get(v, ()) for v in outer.variables))
                for variable in step.writes:
                    grew = grew or not names <= self._sources.get(variable, frozenset())
                    self._sources[variable] = frozenset(names)
        return grew


def unconditional_part(statement: Node) -> Expression:
    """The part of a statement that runs before any branch is taken."""
    return ["tuple", *tests_of(statement)] if statement[0] == "if" else statement


def _outwards(step: _Step | None) -> Iterator[_Step]:
    while step:
        yield step
        step = step.under


def _writes_output(statement: Node) -> bool:
    return has_output(statement) if statement[0] == "for" else statement[0] in OUTPUT


def _only(body: Body, live: set[int]) -> Body:
    return [
        with_bodies(statement, [_only(inner, live) for inner in bodies_of(statement)])
        if statement[0] == "if"
        else statement
        for statement in body
        if id(statement) in live
    ]
