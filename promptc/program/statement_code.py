"""Writes a prompt's segments as the source of one Python function."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import groupby
from typing import Any

from promptc.program.expression_code import COUNTED_MEMBERS, ExpressionCode, function_name, variable
from promptc.program.faults import BadProgram
from promptc.program.nodes import (
    ROLES,
    Attachment,
    Body,
    Closing,
    Expression,
    Node,
    Opening,
    branches,
    target_shape,
    walk,
)
from promptc.program.operations import Operations
from promptc.program.sequences import unpack
from promptc.program.state import Loop, advance
from promptc.program.undefined import Undefined

_WRITING = ("text", "print")
_STRUCTURE = ("open", "close", "media")


class FunctionCode:
    """`lines` define `run(values)`, each with the node that it came from.

    The caller adds `fail`, which turns what the function raised into what it should raise.
    """

    def __init__(
        self,
        parts: Sequence[str | Body],
        operations: Operations,
        on_repeat: Callable[[], None] | None,
    ) -> None:
        self._expressions = ExpressionCode(operations, self._define_capture)
        self._code = self._expressions.code
        self._value = self._expressions.value
        self.namespace = self._expressions.namespace
        self.namespace.update(join="".join, list=list, tuple=tuple, enumerate=enumerate)
        self.namespace.update(Exception=Exception, KeyError=KeyError)
        self.lines: list[tuple[str, Expression]] = []
        self._depth = 1
        self._names = 0
        self._on_repeat = on_repeat and self._value(on_repeat)
        with self._block("try"):
            outputs = "".join(f"{self._part(part)}, " for part in parts)
            self._line(f"return ({outputs})")
        with self._block("except Exception as error"):
            self._line("raise fail(error)")
        start = ["def run(values):", *(f" {line}" for line in self._expressions.input_lines())]
        self.lines[:0] = [(line, None) for line in start]

    def _line(self, code: str, node: Expression = None) -> None:
        self.lines.append((" " * self._depth + code, node))

    @contextmanager
    def _block(self, head: str, node: Expression = None) -> Iterator[None]:
        self._line(f"{head}:", node)
        self._depth += 1
        length = len(self.lines)
        if self._on_repeat and head.startswith(("for ", "def ")):
            self._line(f"{self._on_repeat}()", node)
        yield
        if len(self.lines) == length:
            self._line("pass")
        self._depth -= 1

    def _new_name(self) -> str:
        self._names += 1
        return f"n{self._names}"

    def _part(self, part: str | Body) -> str:
        if isinstance(part, str):
            return self._value(part)
        name = self._new_name()
        self._line(f"{name} = {self._output(part)}")
        return name

    def _output(self, body: Body) -> str:
        """Writes the statements, and returns source for all that they write."""
        if all(statement[0] in _WRITING for statement in body):
            return self._joined(body)
        self._line("out = []")
        self._body(body)
        return "out" if any(node[0] in _STRUCTURE for node in walk(body)) else "join(out)"

    def _joined(self, statements: Body) -> str:
        names: list[str] = []
        printed: dict[str, Expression] = {}
        for statement in statements:
            if statement[0] == "text":
                names.append(self._value("".join(statement[1:])))
            else:
                names.append(f"p{len(names)}")
                _, printed[names[-1]] = statement
        with self._unless_plain_fields(printed):
            for name, node in printed.items():
                self._line(f"{name} = {self._expressions.text(node)}", node)
        fields = "".join(f"{{{name}}}" for name in names)
        return names[0] if len(names) == 1 else f'f"{fields}"'

    def _unless_plain_fields(self, printed: dict[str, Expression]) -> AbstractContextManager[None]:
        """The usual body of a loop prints text from a dict's keys, which one test can confirm."""
        fields = {name: self._expressions.field(node) for name, node in printed.items()}
        owners = dict.fromkeys(field[0] for field in fields.values() if field)
        if len(fields) < 2 or None in fields.values():
            return nullcontext()
        tests = [f"type({owner}) is dict" for owner in owners]
        tests += [f"type({name} := {f[0]}[{f[1]}]) is str" for name, f in fields.items() if f]
        self._line(f"try: t = {' and '.join(tests)}")
        self._line("except KeyError: t = False")
        return self._block("if not t")

    def _body(self, body: Body) -> None:
        for writing, statements in groupby(body, lambda statement: statement[0] in _WRITING):
            if writing:
                self._line(f"out.append({self._joined(list(statements))})")
            else:
                for statement in statements:
                    self._statement(statement)

    def _statement(self, statement: Node) -> None:
        match statement:
            case ["set", target, value]:
                self._assign(target, self._code(value), value)
            case ["do", value]:
                self._line(self._code(value), value)
            case ["if", *_]:
                self._if(statement)
            case ["for", target, items, loop, test, list(body), list(otherwise)]:
                self._for(target, items, loop, test, body, otherwise)
            case ["break"]:
                self._line("break")
            case ["continue"]:
                self._line("continue")
            case ["def", function, ["tuple", *parameters], list(body)]:
                self._define(function_name(function), ", ".join(map(variable, parameters)), body)
            case ["open", role] if role in ROLES:
                self._line(f"out.append({self._value(Opening(role))})")
            case ["close"]:
                self._line(f"out.append({self._value(Closing())})")
            case ["media", name]:
                given = self._expressions.input(name)
                with self._block(f"if type({given}) is not {self._value(Undefined)}"):
                    self._line(
                        f"out.append({self._value(Attachment)}({self._value(name)}, {given}))"
                    )
            case _:
                raise BadProgram("a statement is malformed")

    def _assign(self, target: Node, code: str, node: Expression) -> None:
        if shape := target_shape(target):
            general = f"{self._value(unpack)}(t, {self._value(shape)})"
            self._line(f"t = {code}", node)
            code = general if any(shape) else f"t if type(t) is tuple else {general}"
        self._line(f"{_pattern(target)} = {code}", node)

    def _if(self, statement: Node) -> None:
        cases, otherwise = branches(statement)
        # All at once, since a test may have to define a function ahead of the statement.
        tests = [self._code(test) for test, _ in cases]
        for index, (test, body) in enumerate(cases):
            with self._block(f"{'elif' if index else 'if'} {tests[index]}", test):
                self._body(body)
        if otherwise:
            with self._block("else"):
                self._body(otherwise)

    def _for(
        self, target: Node, items: Expression, loop: Any, test: Any, body: Body, otherwise: Body
    ) -> None:
        source = "t if type(t) is list else iterable(t)"
        self._line(f"t = {self._code(items)}", items)
        if test is not None:
            source = self._filtered(target, source, test, items)
        item = self._new_name() if target_shape(target) else variable(target)
        head = f"for {item} in {source}"
        if loop is not None:
            name = variable(loop)
            self._expressions.loops[name] = counted = _only_counts(loop, body)
            if counted:
                head = f"for {name}, {item} in enumerate({source}, 1)"
            else:
                undefined = self._value(self._expressions.operations.undefined)
                self._line(f"{name} = {self._value(Loop)}({source}, {undefined})", items)
                head = f"for {item} in {self._value(advance)}({name})"
        empty = self._new_name()
        if otherwise:
            self._line(f"{empty} = True")
        with self._block(head, items):
            if target_shape(target):
                self._assign(target, item, items)
            self._body(body)
            if otherwise:
                self._line(f"{empty} = False")
        if otherwise:
            with self._block(f"if {empty}"):
                self._body(otherwise)

    def _filtered(self, target: Node, source: str, test: Expression, items: Expression) -> str:
        name = self._new_name()
        with self._block(f"def {name}(items)"), self._block("for item in items", items):
            self._assign(target, "item", items)
            with self._block(f"if {self._code(test)}", test):
                self._line(f"yield {_pattern(target)}")
        return f"{name}({source})"

    def _define_capture(self, body: Body) -> str:
        name = self._new_name()
        self._define(name, "", body)
        return name

    def _define(self, name: str, parameters: str, body: Body) -> None:
        with self._block(f"def {name}({parameters})"):
            self._line(f"return {self._output(body)}")


def _pattern(target: Node) -> str:
    if target_shape(target):
        return f"({''.join(f'{_pattern(inner)}, ' for inner in target[1:])})"
    return variable(target)


def _only_counts(loop: Node, body: Body) -> bool:
    """Whether a counter can answer all that the body asks of `loop`."""
    uses = counts = 0
    for node in walk(body):
        uses += node == loop
        counts += node[:2] == ["attribute", loop] and node[2] in COUNTED_MEMBERS
    return uses == counts
