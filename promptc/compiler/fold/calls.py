"""Folds calls, filters and tests."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import partial

from jinja2 import nodes

from promptc.compiler.fold.branching import Fork
from promptc.compiler.fold.expressions import member_of
from promptc.compiler.fold.folding import Folding, Handlers
from promptc.compiler.fold.frames import Frame
from promptc.compiler.fold.loops import RunTimeLoop, recursion_of
from promptc.compiler.fold.names import evaluate_owner
from promptc.compiler.fold.routines import Block, Writer
from promptc.compiler.fold.state import owned
from promptc.compiler.fold.values import FAILED, Dynamic, Global, Keyword, Members, OneOf, Value
from promptc.diagnostics.model import Span, nearest
from promptc.program.faults import Fault
from promptc.program.filters import FILTER_GUARDS, REFUSED_FILTERS, TEST_GUARDS
from promptc.program.methods import MUTATORS, uncallable
from promptc.program.operations import OWN_FUNCTIONS
from promptc.program.sequences import iterable
from promptc.program.state import Namespace, namespace_member

_NEW_CONTAINERS = {
    *(("filter", name) for name in ("dictsort", "list", "sort")),
    *(("method", name) for name in ("copy", "rsplit", "split", "splitlines")),
}
# The filters that take the name of another: its kind, and its place among the operands.
_NAMING = {"map": ("filter", 1), "select": ("test", 1), "reject": ("test", 1)}
_NAMING |= {"selectattr": ("test", 2), "rejectattr": ("test", 2)}
# Stand-ins for inputs, which show at build time what their methods would be refused for.
_SAMPLES = {"date": date(2000, 1, 1), "datetime": datetime(2000, 1, 1, tzinfo=UTC)}


def evaluate_call(
    fold: Folding, node: nodes.Call, frame: Frame, *, in_place: bool = False, caller: Value = None
) -> Value:
    """With `in_place`, a macro writes its text where it stands, and the result is empty."""
    extra = [Keyword("caller", caller)] if caller else []
    if isinstance(node.node, nodes.Getattr):
        owner, name = evaluate_owner(fold, node.node.node, frame, called=False), node.node.attr
        holds_macro = isinstance(owner, Members | Block | OneOf) or _holds_writer(owner, name)
        if not holds_macro:
            return _method(fold, owner, name, _arguments(fold, node, frame) + extra, node, frame)
        callee = member_of(fold, owner, name, "attribute", node.node, frame)
    else:
        callee = evaluate_owner(fold, node.node, frame, called=True)
    writer = callee if isinstance(callee, Writer | OneOf) else recursion_of(callee)
    if writer and in_place:
        _write(fold, writer, extra, node, frame)
        return ""
    if writer:
        return fold.capture(lambda: _write(fold, writer, extra, node, frame))
    arguments = _arguments(fold, node, frame) + extra
    if isinstance(callee, Global):
        made = fold.apply((callee.operation,), arguments, node, frame)
        return owned(fold, made, node, frame) if callee.operation == "make_dict" else made
    if isinstance(callee, Dynamic) and callee.node[0] == "input":
        return fold.fail(uncallable(), frame.span(node))
    return fold.apply(("call",), [callee, *arguments], node, frame)


def _holds_writer(owner: Value, name: str) -> bool:
    if isinstance(owner, Namespace):
        return isinstance(namespace_member(owner, name), Writer)
    return isinstance(owner, dict) and isinstance(owner.get(name), Writer)


def _write(
    fold: Folding, writer: Writer | OneOf, extra: list[Keyword], node: nodes.Call, frame: Frame
) -> None:
    span = frame.span(node)
    args, kwargs = [], {}
    for argument in _arguments(fold, node, frame, keep_at=span) + extra:
        if type(argument) is Keyword:
            kwargs[argument.name] = argument.value
        else:
            args.append(argument)

    def call(callee: Value) -> None:
        if isinstance(callee, OneOf):
            with Fork(fold, frame, span) as fork:
                for test, option in zip(callee.tests, callee.options, strict=False):
                    fork.when(test, partial(call, option))
                fork.otherwise(partial(call, callee.options[-1]))
        elif not isinstance(callee, Writer):
            fold.print(fold.postpone(("call",), [callee], span), span)
        else:
            try:
                callee.write(fold, args, dict(kwargs), span)
            except Fault as fault:
                fold.fail(fault, span)

    call(writer)


def _arguments(
    fold: Folding,
    node: nodes.Call | nodes.Filter | nodes.Test,
    frame: Frame,
    keep_at: Span | None = None,
) -> list[Value]:
    def evaluate(expression: nodes.Node, spread: bool = False) -> Value:
        value = fold.evaluate(expression, frame)
        if keep_at and isinstance(value, Dynamic) and spread:
            message = "an input cannot decide which arguments a macro gets"
            fold.report("unsupported", keep_at, message, "pass it as one list or dict")
        return fold.keep(value, keep_at) if keep_at else value

    arguments = [evaluate(argument) for argument in node.args]
    if node.dyn_args:
        arguments += _spread(fold, "star", evaluate(node.dyn_args, True), frame.span(node.dyn_args))
    arguments += [Keyword(str(keyword.key), evaluate(keyword.value)) for keyword in node.kwargs]
    if node.dyn_kwargs:
        mapping = evaluate(node.dyn_kwargs, True)
        arguments += _spread(fold, "keywords", mapping, frame.span(node.dyn_kwargs))
    return arguments


def _spread(fold: Folding, operation: str, value: Value, span: Span) -> list[Value]:
    if isinstance(value, Dynamic):
        return [fold.postpone((operation,), [value], span)]
    try:
        if operation == "star":
            spread = list(iterable(value))
        elif isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            spread = [Keyword(*pair) for pair in value.items()]
        else:
            raise TypeError("`**` takes a dict whose keys are text")
    except Exception as failure:
        return [fold.fail(failure, span)]
    fold.budget.steps -= len(spread)
    return spread


def _method(
    fold: Folding, owner: Value, name: str, arguments: list[Value], node: nodes.Call, frame: Frame
) -> Value:
    if name.startswith("_"):
        message = f"`.{name}()` is private to its object"
        return fold.report("unsupported", frame.span(node), message, "call a public method")
    if isinstance(owner, RunTimeLoop):
        owner = owner.variable
    elif isinstance(owner, Dynamic) and owner.node[0] == "input":
        kind = next(found.type for found in fold.header.inputs if found.name == owner.node[1])
        sample = {"list": [], **_SAMPLES}.get(kind)
        if sample is not None and (kind in _SAMPLES or name in MUTATORS):
            _try_on(fold, sample, name, arguments, frame.span(node))
    return _apply_named(fold, "method", name, [owner, *arguments], node, frame)


def _try_on(fold: Folding, sample: Value, name: str, arguments: list[Value], span: Span) -> None:
    known = [argument for argument in arguments if type(argument) is str]
    try:
        fold.operations.find("method", name)(sample, *known)
    except Fault as fault:
        if fault.rule != "render-error":
            fold.fail(fault, span)
    except (TypeError, ValueError):
        pass


def evaluate_filter(
    fold: Folding, node: nodes.Filter | nodes.Test, frame: Frame, block_text: Value = None
) -> Value:
    """`block_text` is what a filter block, or a set block's filter, starts from."""
    kind = "filter" if isinstance(node, nodes.Filter) else "test"
    if node.node is None:
        value = block_text
    elif isinstance(node.node, nodes.Filter):
        value = evaluate_filter(fold, node.node, frame, block_text)
    else:
        value = fold.evaluate(node.node, frame)
    operands = [value, *_arguments(fold, node, frame)]
    span = frame.template.own_span(node)
    if not _exists(fold, kind, node.name, span):
        return FAILED
    theirs = fold.header.jinja.filters
    if kind == "filter" and node.name in theirs:
        return fold.postpone((kind, node.name), operands, span)
    if kind == "filter" and node.name in _NAMING:
        named_kind, place = _NAMING[node.name]
        names = [operand for operand in operands[place:] if type(operand) is str]
        if operands[place:] and type(operands[place]) is str:
            if not _exists(fold, named_kind, names[0], span):
                return FAILED
            if node.name == "map" and any(name in theirs for name in names):
                return fold.postpone((kind, node.name), operands, span)
    return _apply_named(fold, kind, node.name, operands, node, frame)


def _apply_named(
    fold: Folding, kind: str, name: str, operands: list[Value], node: nodes.Expr, frame: Frame
) -> Value:
    result = fold.apply((kind, name), operands, node, frame)
    return owned(fold, result, node, frame) if (kind, name) in _NEW_CONTAINERS else result


def _exists(fold: Folding, kind: str, name: str, span: Span) -> bool:
    """Reports a filter or a test that does not, or that is refused."""
    theirs = fold.header.jinja.filters if kind == "filter" else ()
    jinjas = FILTER_GUARDS if kind == "filter" else TEST_GUARDS
    if name in jinjas or name in theirs or (kind, name) in OWN_FUNCTIONS:
        return True
    if kind == "filter" and name in REFUSED_FILTERS:
        fold.report("nondeterministic", span, *REFUSED_FILTERS[name])
        return False
    repair = "use one of Jinja2's own tests"
    if kind == "filter":
        repair = f'declare the application\'s own under [jinja]: filters = ["{name}"]'
    if match := nearest(name, [*jinjas, *theirs, *(n for k, n in OWN_FUNCTIONS if k == kind)]):
        repair = f"did you mean `{match}`? If not, {repair}"
    fold.report("unsupported", span, f"there is no {kind} `{name}`", repair)
    return False


HANDLERS: Handlers = {
    nodes.Call: evaluate_call,
    nodes.Filter: evaluate_filter,
    nodes.Test: evaluate_filter,
}
