"""Folds output, assignments, conditions, scopes and promptc's own tags."""

from functools import partial
from itertools import chain

from jinja2 import nodes

from promptc.compiler.fold.branching import Fork
from promptc.compiler.fold.calls import evaluate_call, evaluate_filter
from promptc.compiler.fold.folding import Folding, Handlers, Jump
from promptc.compiler.fold.frames import Frame
from promptc.compiler.fold.names import assign, discard
from promptc.compiler.fold.routines import Macro
from promptc.compiler.fold.values import FAILED, Dynamic, Value
from promptc.compiler.parse.tags import Tag, tag_of
from promptc.compiler.residual import Origin
from promptc.diagnostics.model import Span
from promptc.program.operations import LAZY_FILTERS
from promptc.program.printing import unprinted_iterator

_MEDIA_TYPES = ("image", "document")


def _output(fold: Folding, node: nodes.Output, frame: Frame) -> None:
    if frame.silent:
        return
    for child in node.nodes:
        if isinstance(child, nodes.TemplateData):
            fold.write(child.data, Origin(frame.span(child), False))
        elif isinstance(child, nodes.Call):
            _print(fold, evaluate_call(fold, child, frame, in_place=True), frame.span(child))
        else:
            _print(fold, fold.evaluate(child, frame), frame.span(child))


def _print(fold: Folding, value: Value, span: Span) -> None:
    """Refuses now what the loader would refuse for any input."""
    match value.node if isinstance(value, Dynamic) else None:
        case ["filter", name, *_] if name in LAZY_FILTERS and name not in fold.header.jinja.filters:
            fold.fail(unprinted_iterator(), span)
        case ["input", name] if _is_media(fold, name):
            message = f"`{name}` is not text, so it cannot be printed"
            fold.report("message-structure", span, message, f"place it with {{% media {name} %}}")
    fold.print(value, span)


def _is_media(fold: Folding, name: str) -> bool:
    return any(found.name == name and found.type in _MEDIA_TYPES for found in fold.header.inputs)


def _if(fold: Folding, node: nodes.If, frame: Frame) -> Jump:
    # A generator, so that each test is folded knowing that those before it were false.
    clauses = chain(
        ((fold.condition(clause.test, frame), clause.body) for clause in (node, *node.elif_)),
        [(True, node.else_)],
    )
    live = ((test, body) for test, body in clauses if test is not False)
    test, body = next(live)
    if not isinstance(test, Dynamic):
        return fold.run(body, frame)
    with Fork(fold, frame, frame.span(node.test)) as fork:
        while isinstance(test, Dynamic):
            fork.when(test.node, partial(fold.run, body, frame))
            test, body = next(live)
        fork.otherwise(partial(fold.run, body, frame))
    return None


def _set(fold: Folding, node: nodes.Assign, frame: Frame) -> None:
    assign(fold, node.target, fold.evaluate(node.node, frame), frame)


def _set_block(fold: Folding, node: nodes.AssignBlock, frame: Frame) -> None:
    assign(fold, node.target, _captured(fold, node, frame, silent=False), frame)


def _filter_block(fold: Folding, node: nodes.FilterBlock, frame: Frame) -> None:
    _print(fold, _captured(fold, node, frame, frame.silent), frame.span(node))


def _captured(
    fold: Folding, node: nodes.AssignBlock | nodes.FilterBlock, frame: Frame, silent: bool
) -> Value:
    inner = frame.inner(node)
    inner.silent, inner.buffered = silent, True
    entered = dict(inner.values)
    text = fold.capture(partial(fold.run, node.body, inner))
    inner.alive = False
    if not node.filter:
        return text
    for name in node.filter.find_all(nodes.Name):
        if inner.values.get(name.name) is not entered.get(name.name):
            message = f"the filter reads `{name.name}`, which its own block sets"
            return fold.report("unsupported", frame.span(name), message, "set it before the block")
    return evaluate_filter(fold, node.filter, inner, text)


def _with(fold: Folding, node: nodes.With, frame: Frame) -> Jump:
    inner = frame.inner(node)
    for target, value in zip(node.targets, node.values, strict=True):
        assign(fold, target, fold.evaluate(value, frame), inner)
    jump = fold.run(node.body, inner)
    inner.alive = False
    return jump


def _macro(fold: Folding, node: nodes.Macro, frame: Frame) -> None:
    frame.assign(node.name, Macro(node, frame))


def _call_block(fold: Folding, node: nodes.CallBlock, frame: Frame) -> None:
    result = evaluate_call(fold, node.call, frame, in_place=True, caller=Macro(node, frame))
    _print(fold, result, frame.span(node))


def _do(fold: Folding, node: nodes.ExprStmt, frame: Frame) -> None:
    if found := tag_of(node):
        _tag(fold, *found, frame, frame.span(node))
    else:
        discard(fold, fold.evaluate(node.node, frame), node, frame)


def _tag(fold: Folding, tag: Tag, operands: list[nodes.Expr], frame: Frame, span: Span) -> None:
    if fold.capture_depth or frame.silent:
        if tag.operation != "close":
            place = "text that is used as a value" if fold.capture_depth else "no block of a child"
            repair = "move it out of the filter or set block, or print the macro's call by itself"
            repair = repair if fold.capture_depth else "move it into a `{% block %}`, or the parent"
            fold.report("message-structure", span, f"this tag stands in {place}", repair)
    elif tag.operation != "media":
        fold.has_roles = fold.has_roles or tag.operation == "open"
        fold.emit(span, *filter(None, tag))
    elif (value := fold.evaluate(operands[0], frame)) is not FAILED:
        if (
            isinstance(value, Dynamic)
            and value.node[0] == "input"
            and _is_media(fold, value.node[1])
        ):
            fold.emit(span, "media", value.node[1])
        else:
            message = "`media` takes an input of type image or document"
            fold.report("message-structure", span, message, 'declare one: photo = "image"')


HANDLERS: Handlers = {
    nodes.Output: _output,
    nodes.If: _if,
    nodes.Assign: _set,
    nodes.AssignBlock: _set_block,
    nodes.FilterBlock: _filter_block,
    nodes.With: _with,
    nodes.Macro: _macro,
    nodes.CallBlock: _call_block,
    nodes.ExprStmt: _do,
}
