"""One pass of the partial evaluator over a prompt: what it has written, and what it has learnt.

Evaluating an expression never adds a statement to the current body: a macro's call becomes an
expression that holds its own. So all that is left for run time happens in Jinja2's order.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

from jinja2 import nodes

from promptc.compiler.fold.budget import CHARS_PER_STEP, Budget
from promptc.compiler.fold.frames import Frame
from promptc.compiler.fold.values import (
    FAILED,
    GLOBALS,
    RECURSIVE_LOOP,
    Dynamic,
    Keyword,
    Members,
    Merge,
    OneOf,
    Value,
    is_build_time_only,
)
from promptc.compiler.header import Header
from promptc.compiler.limits import MAX_CALL_DEPTH, exceeded
from promptc.compiler.residual import Origin, Statement, Text, interleaved
from promptc.compiler.sources import SourceFiles
from promptc.diagnostics.model import Diagnostic, Span, error
from promptc.program.constants import decode, encode, is_constant
from promptc.program.faults import Fault, as_fault
from promptc.program.limits import MAX_CHARS
from promptc.program.methods import uncallable
from promptc.program.nodes import Body, Expression, Node
from promptc.program.operations import Operations
from promptc.program.printing import to_text
from promptc.program.undefined import MISSING

Jump: TypeAlias = Literal["break", "continue"] | None
Handlers: TypeAlias = Mapping[type, Callable[["Folding", Any, Frame], Any]]
# An expression, and whether it is true wherever the code being folded runs.
Assumption: TypeAlias = tuple[Expression, bool]


def _unavailable(*_arguments: object) -> None:
    raise uncallable()


class Folding:
    def __init__(
        self,
        header: Header,
        files: SourceFiles,
        handlers: Handlers,
        budget: Budget,
        deferred: set[Hashable],
    ) -> None:
        self.header = header
        self.files = files
        self.given: dict[str, Value] = {
            **GLOBALS,
            **header.constants,
            **{found.name: Dynamic(["input", found.name]) for found in header.inputs},
            **dict.fromkeys(header.broken_names, FAILED),
        }
        self.budget = budget
        self._handlers = handlers
        filters = dict.fromkeys(header.jinja.filters, _unavailable)
        self.operations = Operations(header.jinja.undefined, filters)
        # What has to be left for run time, though it looks known. A pass that adds to this is void.
        self.deferred = deferred
        # The node being folded, and a token for the run of code that is sure to run along with it.
        self.site: nodes.Node | None = None
        self.region = self.root_region = object()
        self.assumptions: list[Assumption] = []
        self.body: Body = []
        self.definitions: dict[int, Expression] = {}
        self.diagnostics: dict[Hashable, Diagnostic] = {}
        self.has_roles = False
        self.capture_depth = self.loop_depth = 0
        self.calls: list[tuple[Hashable, str, object]] = []
        # Macros being defined as run-time functions, and files imported without context.
        self.functions: dict[Hashable, Node] = {}
        self.modules: dict[Hashable, Value] = {}
        self._texts: set[int] = set()
        self._variables = self._written = 0

    def evaluate(self, node: nodes.Node, frame: Frame) -> Value:
        self.budget.steps -= 1
        return self._handlers[type(node)](self, node, frame)

    def run(self, statements: Sequence[nodes.Node], frame: Frame) -> Jump:
        for node in statements:
            self.spend(1, frame, node)
            jump: Jump = self._handlers[type(node)](self, node, frame)
            if jump:
                return jump
        return None

    def spend(self, steps: int, frame: Frame, node: nodes.Node) -> None:
        self.budget.steps -= steps
        if self.budget.steps < 0:
            self.budget.overdrawn(frame.span(node))

    def report(self, rule: str, span: Span, message: str, help: str) -> Dynamic:
        if (rule, span) not in self.diagnostics:
            self.diagnostics[rule, span] = error(rule, span, message, help)
        return FAILED

    def fail(self, failure: Exception, span: Span) -> Dynamic:
        fault = as_fault(failure, quote_values=True)
        if fault.rule == "limit-exceeded":
            raise exceeded(span, fault.message, fault.help)
        return self.report(fault.rule, span, fault.message, fault.help)

    def apply(self, head: tuple[str, ...], operands: list[Value], node: Any, frame: Frame) -> Value:
        """The result of an operation, such as ("+",) or ("filter", "upper"), or code for it."""
        known, named = [], {}
        for operand in operands:
            if type(operand) is Keyword:
                named[operand.name] = operand = operand.value
            else:
                known.append(operand)
            if isinstance(operand, Dynamic):
                return self.postpone(head, operands, frame.span(node))
        if node in self.deferred:
            return self.postpone(head, operands, frame.span(node))
        self.budget.charge_operands(head[-1], known)
        self.spend(0, frame, node)
        self.site = node
        operations = self.operations
        try:
            function = operations.find(*head) if len(head) > 1 else operations.functions[head[0]]
            result = function(*known, **named)
            self.budget.charge_result(head[-1], result)
        except Exception as failure:
            by_name = head[0] in ("filter", "test")
            return self.fail(
                failure, frame.template.own_span(node) if by_name else frame.span(node)
            )
        return result

    def postpone(self, head: tuple[str, ...], operands: list[Value], span: Span) -> Dynamic:
        codes = [self.code(operand, span) for operand in operands]
        return FAILED if FAILED.node in codes else Dynamic([*head, *codes])

    def code(self, value: Value, span: Span) -> Expression:
        if isinstance(value, Dynamic):
            if value.node is RECURSIVE_LOOP:
                message = "the `loop` of a recursive loop can only be called, or asked for a member"
                return self.report("unsupported", span, message, "pass `loop.depth` on").node
            return value.node
        if type(value) is Keyword:
            return ["keyword", value.name, self.code(value.value, span)]
        self.budget.steps -= self.budget.size(value)
        if self.budget.steps < 0:
            self.budget.overdrawn(span)
        try:
            return encode(value)
        except (Fault, RecursionError) as failure:
            return self.fail(failure, span).node

    def condition(self, node: nodes.Node, frame: Frame) -> bool | Dynamic:
        return self.truth(self.evaluate(node, frame), frame.span(node))

    def truth(self, value: Value, span: Span) -> bool | Dynamic:
        if isinstance(value, Dynamic):
            return value.node is RECURSIVE_LOOP or value
        try:
            return bool(value)
        except Fault as failure:
            return self.fail(failure, span)

    def text(self, value: Value, span: Span) -> str | Dynamic:
        """A known value as text. An unknown one is left as it is."""
        if type(value) is str or isinstance(value, Dynamic):
            return value
        if isinstance(value, Members):
            message = "an imported file is not text"
            return self.report("unsupported", span, message, "use `{% include %}`, or call a macro")
        try:
            text = to_text(value)
        except Exception as failure:
            return self.fail(failure, span)
        self.budget.steps -= len(text) // 16
        return text

    def variable(self) -> Node:
        self._variables += 1
        return ["var", self._variables]

    def emit(self, span: Span, *parts: Any) -> None:
        self.body.append(Statement(parts, span))

    def keep(self, value: Value, span: Span) -> Value:
        """Computes a run-time value here, once, and returns what a name may hold of it."""
        if not isinstance(value, Dynamic) or value.node[0] in ("var", "input", "failed"):
            return value
        if value.node[0] != "concat":
            return Dynamic(self._define(value.node, span))
        # The parts stay apart, so that those which are known can still become cached text.
        self.budget.steps -= len(value.node)
        return Dynamic(["concat", *(self._keep_text(part, span) for part in value.node[1:])])

    def _keep_text(self, part: Expression, span: Span) -> Expression:
        match part:
            case ["input", _] | ["string", *_] | str():
                return part
            case ["var", number] if number in self._texts:
                return part
        variable = self._define(["concat", part], span)
        self._texts.add(variable[1])
        return variable

    def _define(self, node: Node, span: Span) -> Node:
        variable = self.variable()
        self.definitions[variable[1]] = node
        self.emit(span, "set", variable, node)
        return variable

    def read(self, name: str, value: Value) -> Value:
        """What a name holds, as a value that an expression can use."""
        if value is MISSING:
            return self.operations.undefined(f"`{name}`")
        if not isinstance(value, Merge):
            return value
        if value.result is None:
            options = [self.read(name, held) for _, held in value.arms]
            if any(map(is_build_time_only, options)):
                taken = self._merge(value, list(range(len(options)))).node
                value.result = OneOf([["==", taken, n] for n in range(len(value.tests))], options)
            else:
                value.result = self._merge(value, options)
        return value.result

    def _merge(self, merge: Merge, options: list[Value]) -> Dynamic:
        variable = self.variable()
        codes = [self.code(option, merge.span) for option in options]
        for (body, _), code in zip(merge.arms, codes, strict=True):
            body.append(Statement(["set", variable, code], merge.span))
        self.definitions[variable[1]] = ["choose", *interleaved(merge.tests, codes)]
        return FAILED if FAILED.node in codes else Dynamic(variable)

    def write(self, text: str, origin: Origin) -> None:
        self.budget.steps -= len(text) // CHARS_PER_STEP
        self._written += len(text)
        if self._written > MAX_CHARS:
            message = f"this prompt would pass {MAX_CHARS:,} characters"
            raise exceeded(origin.span, message, "shorten its loops or its data")
        if self.body and isinstance(last := self.body[-1], Text):
            last.add(text, origin)
        elif text:
            self.body.append(Text([(text, origin)]))

    def print(self, value: Value, span: Span) -> None:
        text = self.text(value, span)
        if isinstance(text, str):
            self.write(text, Origin(span, True))
        elif text.node[0] == "concat":
            self.budget.steps -= len(text.node)
            for part in text.node[1:]:
                self.print(decode(part) if is_constant(part) else Dynamic(part), span)
        else:
            self.budget.steps -= 2
            self.emit(span, "print", self.code(text, span))

    @contextmanager
    def aside(self) -> Iterator[Body]:
        """Sends statements to a new body."""
        outer, self.body = self.body, []
        yield self.body
        self.body = outer

    @contextmanager
    def uncertain(self, *assumptions: Assumption, region: object = None) -> Iterator[None]:
        """For code that run-time values may skip or repeat."""
        outer, self.region = self.region, region or object()
        count = len(self.assumptions)
        self.assumptions += assumptions
        yield
        self.region = outer
        del self.assumptions[count:]

    def capture(self, write: Callable[[], object]) -> str | Dynamic:
        """What `write` writes, as a value."""
        self.capture_depth += 1
        with self.aside() as body:
            write()
        self.capture_depth -= 1
        if all(isinstance(statement, Text) for statement in body):
            return "".join(piece for statement in body for piece in statement[1:])
        if any(statement[0] not in ("text", "print") for statement in body):
            return Dynamic(["capture", body])
        return Dynamic(
            ["concat", *(encode(s.string) if isinstance(s, Text) else s[1] for s in body)]
        )

    @contextmanager
    def calling(self, callee: Hashable, label: str, span: Span) -> Iterator[None]:
        self.budget.steps -= 8
        if len(self.calls) >= MAX_CALL_DEPTH:
            cycle = list(dict.fromkeys(known for _, known, _ in self.calls[-12:]))
            message = f"calls nest more than {MAX_CALL_DEPTH} deep: {' -> '.join(cycle)} -> ..."
            repair = "break the cycle, or put it under a condition that ends it"
            raise exceeded(span, message, repair)
        self.calls.append((callee, label, self.region))
        yield
        self.calls.pop()
