"""Folds each kind of expression but calls and filters."""

from contextlib import ExitStack
from typing import Any

from jinja2 import nodes

from promptc.compiler.fold.folding import Folding, Handlers
from promptc.compiler.fold.frames import Frame
from promptc.compiler.fold.loops import RunTimeLoop
from promptc.compiler.fold.names import evaluate_owner, read_name
from promptc.compiler.fold.routines import Block
from promptc.compiler.fold.state import owned
from promptc.compiler.fold.values import FAILED, Dynamic, Members, OneOf, Value, is_build_time_only
from promptc.compiler.residual import interleaved
from promptc.diagnostics.model import Span
from promptc.program.methods import STATE_CHANGES
from promptc.program.nodes import walk
from promptc.program.undefined import Undefined

_COMPARISONS = {
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "lteq": "<=",
    "gt": ">",
    "gteq": ">=",
    "in": "in",
}
_UNARY = {"not": "not", "-": "negative", "+": "positive"}


def _literal(fold: Folding, node: nodes.Const, frame: Frame) -> Value:
    return node.value


def _sequence(fold: Folding, node: nodes.List | nodes.Tuple, frame: Frame) -> Value:
    operation = "list" if isinstance(node, nodes.List) else "tuple"
    items = [fold.evaluate(item, frame) for item in node.items]
    made = fold.apply((operation,), items, node, frame)
    return owned(fold, made, node, frame) if operation == "list" else made


def _dict(fold: Folding, node: nodes.Dict, frame: Frame) -> Value:
    flat = [fold.evaluate(part, frame) for pair in node.items for part in (pair.key, pair.value)]
    return owned(fold, fold.apply(("dict",), flat, node, frame), node, frame)


def _binary(fold: Folding, node: nodes.BinExpr, frame: Frame) -> Value:
    operands = [fold.evaluate(node.left, frame), fold.evaluate(node.right, frame)]
    negative_power = node.operator == "**" and isinstance(node.left, nodes.Neg)
    if negative_power and [isinstance(operand, Dynamic) for operand in operands] == [False, True]:
        message = "Jinja2 applies this minus before or after the power, depending on its optimizer"
        repair = "name the base with `{% set %}` first, or write -(a ** b)"
        return fold.report("unsupported", frame.span(node), message, repair)
    result = fold.apply((node.operator,), operands, node, frame)
    return owned(fold, result, node, frame) if node.operator in ("+", "*") else result


def _unary(fold: Folding, node: nodes.UnaryExpr, frame: Frame) -> Value:
    return fold.apply((_UNARY[node.operator],), [fold.evaluate(node.node, frame)], node, frame)


def _logical(fold: Folding, node: nodes.And | nodes.Or, frame: Frame) -> Value:
    left, span = fold.evaluate(node.left, frame), frame.span(node)
    truth, goes_on = fold.truth(left, span), node.operator == "and"
    if not isinstance(truth, Dynamic):
        return fold.evaluate(node.right, frame) if truth is goes_on else left
    with fold.uncertain((truth.node, goes_on)):
        right = fold.evaluate(node.right, frame)
    return fold.postpone((node.operator,), [truth, right], span)


def _conditional(fold: Folding, node: nodes.CondExpr, frame: Frame) -> Value:
    def otherwise() -> Value:
        # Jinja2 is lenient here, whatever kind of undefined value it was told to use.
        return (
            fold.evaluate(node.expr2, frame) if node.expr2 else Undefined("an `if` without `else`")
        )

    test = fold.condition(node.test, frame)
    if not isinstance(test, Dynamic):
        return fold.evaluate(node.expr1, frame) if test else otherwise()
    with fold.uncertain((test.node, True)):
        when_true = fold.evaluate(node.expr1, frame)
    with fold.uncertain((test.node, False)):
        when_false = otherwise()
    return fold.postpone(("choose",), [test, when_true, when_false], frame.span(node))


def _compare(fold: Folding, node: nodes.Compare, frame: Frame) -> Value:
    left, span = fold.evaluate(node.expr, frame), frame.span(node)
    pending: list[Value] = []
    with ExitStack() as regions:
        for link in node.ops:
            right = fold.evaluate(link.expr, frame)
            result = fold.apply((_COMPARISONS.get(link.op, "in"),), [left, right], node, frame)
            if link.op == "notin":
                result = fold.apply(("not",), [result], node, frame)
            if link is node.ops[-1] or result is False:
                break
            if isinstance(right, Dynamic) and _has_effect(right):
                message = "this would be computed twice, once for each comparison"
                repair = "name it with `{% set %}` first"
                return fold.report("unsupported", frame.span(link.expr), message, repair)
            if isinstance(result, Dynamic):
                pending.append(result)
                regions.enter_context(fold.uncertain())
            left = right
    return fold.postpone(("and",), [*pending, result], span) if pending else result


def _has_effect(value: Dynamic) -> bool:
    return any(
        node[0] in ("call", "capture") or (node[0] == "method" and node[1] in STATE_CHANGES)
        for node in walk(value.node)
    )


def _concat(fold: Folding, node: nodes.Concat, frame: Frame) -> Value:
    values = [fold.evaluate(child, frame) for child in node.nodes]
    parts = [fold.text(v, frame.span(child)) for v, child in zip(values, node.nodes, strict=True)]
    joined = fold.apply(("concat",), parts, node, frame)
    if not isinstance(joined, Dynamic) or joined is FAILED:
        return joined
    flat: list[Any] = []
    for part in joined.node[1:]:
        flat += part[1:] if isinstance(part, list) and part[0] == "concat" else [part]
    fold.spend(len(flat), frame, node)
    return Dynamic(["concat", *flat])


def _attribute(fold: Folding, node: nodes.Getattr, frame: Frame) -> Value:
    owner = evaluate_owner(fold, node.node, frame, called=False)
    return member_of(fold, owner, node.attr, "attribute", node, frame)


def _subscript(fold: Folding, node: nodes.Getitem, frame: Frame) -> Value:
    owner = evaluate_owner(fold, node.node, frame, called=False)
    if not isinstance(node.arg, nodes.Slice):
        return member_of(fold, owner, fold.evaluate(node.arg, frame), "item", node, frame)
    limits = (node.arg.start, node.arg.stop, node.arg.step)
    bounds = [limit and fold.evaluate(limit, frame) for limit in limits]
    return owned(fold, fold.apply(("slice",), [owner, *bounds], node, frame), node, frame)


def _misplaced_slice(fold: Folding, node: nodes.Slice, frame: Frame) -> Value:
    return fold.report(
        "syntax", frame.span(node), "a subscript takes one slice", "write x[a:b][c:d]"
    )


def member_of(
    fold: Folding, owner: Value, key: Value, operation: str, node: nodes.Node, frame: Frame
) -> Value:
    if type(key) is str and type(owner) is not dict:
        if isinstance(owner, Members | Block):
            return fold.read(key, owner.find(key))
        if isinstance(owner, OneOf):
            found = [member_of(fold, one, key, operation, node, frame) for one in owner.options]
            return _one_of(fold, owner, found, frame.span(node))
        if isinstance(owner, RunTimeLoop):
            return owner.member(fold, key, node, frame)
        if key.startswith("__") and operation == "attribute":
            message = f"`.{key}` leads into Python itself"
            return fold.report("unsupported", frame.span(node), message, "use a filter or a test")
    found = fold.apply((operation,), [owner, key], node, frame)
    if isinstance(found, Undefined) and type(owner) is dict and type(key) is str:
        fold.budget.steps -= len(owner) // 16
        if alike := [k for k in owner if type(k) is str and _loosely(k) == _loosely(key)]:
            return type(found)(f"{found.subject}, unlike the key {alike[0]!r},")
    return found


def _loosely(key: str) -> str:
    return key.strip().casefold().replace(" ", "_")


def _one_of(fold: Folding, choice: OneOf, options: list[Value], span: Span) -> Value:
    if any(map(is_build_time_only, options)):
        return OneOf(choice.tests, options)
    tests: list[Value] = [Dynamic(test) for test in choice.tests]
    return fold.postpone(("choose",), interleaved(tests, options), span)


HANDLERS: Handlers = {
    nodes.Const: _literal,
    nodes.Name: read_name,
    nodes.List: _sequence,
    nodes.Tuple: _sequence,
    nodes.Dict: _dict,
    **dict.fromkeys(nodes.BinExpr.__subclasses__(), _binary),
    **dict.fromkeys(nodes.UnaryExpr.__subclasses__(), _unary),
    nodes.And: _logical,
    nodes.Or: _logical,
    nodes.CondExpr: _conditional,
    nodes.Compare: _compare,
    nodes.Concat: _concat,
    nodes.Getattr: _attribute,
    nodes.Getitem: _subscript,
    nodes.Slice: _misplaced_slice,
}
