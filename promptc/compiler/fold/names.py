"""Reads and assigns names, and refuses those that nothing defines."""

from jinja2 import nodes

from promptc.compiler.fold.folding import Folding
from promptc.compiler.fold.frames import Frame
from promptc.compiler.fold.values import FAILED, GLOBALS, Dynamic, Global, Value
from promptc.compiler.inputs import suggests_clock
from promptc.diagnostics.model import nearest
from promptc.program.nodes import Node, target_shape
from promptc.program.sequences import unpack
from promptc.program.undefined import MISSING

_CLOCK = "reads the clock", "pass the time as an input, and print it in the last user message"
_CHANCE = "is random", "choose in the application, and pass the result as an input"
_MACHINE = "depends on the machine", "put the value under [vars], or pass it as an input"
# What applications commonly give their templates.
_WANDERING = {
    **dict.fromkeys(("now", "utcnow", "today", "time", "date", "datetime", "timestamp"), _CLOCK),
    **dict.fromkeys(("strftime_now", "timezone", "arrow", "pendulum", "moment"), _CLOCK),
    **dict.fromkeys(("uuid", "uuid1", "uuid4", "uuid7", "random", "randint", "choice"), _CHANCE),
    **dict.fromkeys(("shuffle", "secrets", "lipsum"), _CHANCE),
    **dict.fromkeys(("env", "environ", "getenv", "env_var", "os", "sys", "platform"), _MACHINE),
    **dict.fromkeys(("socket", "id", "hash", "set", "frozenset"), _MACHINE),
}


def read_name(fold: Folding, node: nodes.Name | nodes.NSRef, frame: Frame) -> Value:
    value = frame.lookup(node.name)
    if value is MISSING and not _is_declared(node.name, frame):
        if node.name == "lipsum":
            return _refuse_wandering(fold, node, frame)
        return _refuse_undeclared(fold, node, frame)
    # Whoever prints `namespace` or `range` means a value of their own.
    if isinstance(value, Global):
        return _refuse_undeclared(fold, node, frame)
    return fold.read(node.name, value)


def evaluate_owner(fold: Folding, node: nodes.Node, frame: Frame, *, called: bool) -> Value:
    """The value of what stands before a dot or a call, where `now` means more than a slip."""
    if called and isinstance(node, nodes.Name) and type(found := frame.lookup(node.name)) is Global:
        return found
    if isinstance(node, nodes.Name) and (
        node.name in _WANDERING or (called and suggests_clock(node.name))
    ):
        value = frame.lookup(node.name)
        is_input = isinstance(value, Dynamic) and value.node[0] == "input"
        if (called and is_input) or (value is MISSING and not _is_declared(node.name, frame)):
            return _refuse_wandering(fold, node, frame)
    return fold.evaluate(node, frame)


def _is_declared(name: str, frame: Frame) -> bool:
    return name in frame.context.assigned or name in frame.stored_names()


def _refuse_wandering(fold: Folding, node: nodes.Name | nodes.NSRef, frame: Frame) -> Dynamic:
    span = frame.span(node)
    cause, repair = _WANDERING.get(node.name, ("is new on each call", _CHANCE[1]))
    written = span.file.text[span.offset : span.offset + span.length]
    return fold.report("nondeterministic", span, f"`{written}` {cause}", repair)


def _refuse_undeclared(fold: Folding, node: nodes.Name | nodes.NSRef, frame: Frame) -> Dynamic:
    name, span = node.name, frame.span(node)._replace(length=len(node.name))
    if ("undeclared-input", span) in fold.diagnostics:
        return FAILED
    repair = f'declare it in the header, under [inputs]: {name} = "string"'
    if match := nearest(name, {*frame.context.assigned, *frame.stored_names(), *GLOBALS} - {name}):
        repair = f"did you mean `{match}`? If not, {repair}"
    where = "" if span.file is fold.header.file else f" for {fold.header.file.path}"
    return fold.report("undeclared-input", span, f"nothing defines `{name}`{where}", repair)


def assign(fold: Folding, target: nodes.Node, value: Value, frame: Frame) -> None:
    span = frame.span(target)
    if isinstance(target, nodes.Name):
        frame.assign(target.name, fold.keep(value, span))
    elif isinstance(target, nodes.NSRef):
        operands = [read_name(fold, target, frame), target.attr, value]
        discard(fold, fold.apply(("assign",), operands, target, frame), target, frame)
    elif isinstance(value, Dynamic):
        pattern = new_pattern(fold, target)
        fold.emit(span, "set", pattern, value.node)
        assign_pattern(fold, target, pattern, frame)
    else:
        assert isinstance(target, nodes.Tuple)
        fold.site = target
        try:
            parts = unpack(value, (None,) * len(target.items))
        except Exception as failure:
            parts = (fold.fail(failure, span),) * len(target.items)
        for inner, part in zip(target.items, parts, strict=True):
            assign(fold, inner, part, frame)


def discard(fold: Folding, value: Value, node: nodes.Node, frame: Frame) -> None:
    """Keeps a run-time expression for its effect."""
    if isinstance(value, Dynamic):
        fold.emit(frame.span(node), "do", value.node)


def new_pattern(fold: Folding, target: nodes.Node) -> Node:
    """A new variable for each name in the target."""
    if isinstance(target, nodes.Tuple):
        return ["tuple", *(new_pattern(fold, inner) for inner in target.items)]
    return fold.variable()


def assign_pattern(fold: Folding, target: nodes.Node, pattern: Node, frame: Frame) -> None:
    if target_shape(pattern) is None:
        assign(fold, target, Dynamic(pattern), frame)
    else:
        for inner, part in zip(target.iter_child_nodes(), pattern[1:], strict=True):
            assign_pattern(fold, inner, part, frame)
