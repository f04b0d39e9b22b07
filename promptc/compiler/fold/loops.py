"""Unrolls a loop over known items, and leaves any other for run time."""

from collections.abc import Iterable, Iterator
from typing import Any

from jinja2 import nodes

from promptc.compiler.fold.branching import Fork
from promptc.compiler.fold.folding import Folding, Handlers, Jump
from promptc.compiler.fold.frames import EnclosingLoop, Frame
from promptc.compiler.fold.names import assign, assign_pattern, new_pattern
from promptc.compiler.fold.routines import Writer, call
from promptc.compiler.fold.values import FAILED, RECURSIVE_LOOP, Dynamic, Value
from promptc.compiler.limits import MAX_RUN_TIME_LOOP_DEPTH, exceeded
from promptc.diagnostics.model import Refusal, Span
from promptc.program.faults import Fault
from promptc.program.sequences import iterable
from promptc.program.state import Loop, advance


class Recursion(Writer):
    """What calling `loop` does in a recursive loop."""

    def __init__(self, node: nodes.For, frame: Frame, depth0: Value) -> None:
        self.node, self.frame, self.depth0 = node, frame, depth0

    def write(self, fold: Folding, args: list[Value], kwargs: dict[str, Value], at: Span) -> None:
        if len(args) != 1 or kwargs:
            raise Fault("`loop()` takes one argument", "pass it the items to go through")
        depth0 = fold.apply(("+",), [self.depth0, 1], self.node.target, self.frame)
        given = {"items": args[0], "depth0": depth0}
        call(fold, self.node, (self.node, self.frame), "loop()", given, self._enter, at)

    def _enter(self, fold: Folding, given: dict[str, Value]) -> None:
        _loop(fold, self.node, self.frame, given["items"], given["depth0"])


class _UnrolledLoop(Loop):
    _recursion: Recursion | None = None


class RunTimeLoop(Dynamic):
    """Its depth is not the run-time object's to know, so only its members may be used."""

    __slots__ = ("depth0", "recursion", "variable")

    def __init__(self, variable: list[Any], depth0: Value, recursion: Recursion | None) -> None:
        super().__init__(RECURSIVE_LOOP if recursion else variable)
        self.variable, self.depth0, self.recursion = Dynamic(variable), depth0, recursion

    def member(self, fold: Folding, name: str, node: nodes.Node, frame: Frame) -> Value:
        if name in ("depth", "depth0"):
            return fold.apply(("+",), [self.depth0, int(name == "depth")], node, frame)
        return fold.apply(("attribute",), [self.variable, name], node, frame)


def recursion_of(value: Value) -> Recursion | None:
    if isinstance(value, _UnrolledLoop):
        return value._recursion
    return value.recursion if isinstance(value, RunTimeLoop) else None


def _for(fold: Folding, node: nodes.For, frame: Frame) -> Jump:
    items = fold.evaluate(node.iter, frame)
    if not node.recursive:
        return _loop(fold, node, frame, items, 0)
    Recursion(node, frame, -1).write(fold, [items], {}, frame.span(node))
    return None


def _loop(fold: Folding, node: nodes.For, frame: Frame, items: Value, depth0: Value) -> Jump:
    recursion = Recursion(node, frame, depth0) if node.recursive else None
    if node in fold.deferred or isinstance(items, Dynamic) or isinstance(depth0, Dynamic):
        _postpone(fold, node, frame, items, RunTimeLoop(fold.variable(), depth0, recursion))
        return None
    try:
        completed = _unroll(fold, node, frame, iterable(items), depth0, recursion)
    except (Refusal, RecursionError):
        raise
    except Exception as failure:
        fold.fail(failure, frame.span(node.iter))
        return None
    return None if completed or not node.else_ else _run_else(fold, node, frame)


def _unroll(
    fold: Folding,
    node: nodes.For,
    frame: Frame,
    items: Iterable[Value],
    depth0: int,
    recursion: Recursion | None,
) -> bool:
    """Says whether any pass reached the end of the body, which is what `else` goes by."""
    enclosing = EnclosingLoop(node, fold.region)
    described = "loop" in frame.template.scope(node, frame.scope).specials
    # Where nothing counts the items, a filter that an input decides is just an `if` on each.
    as_branch = node.test and not (described or node.else_)
    if node.test and not as_branch:
        items = _filtered(fold, node, frame, items)
    loop = None
    if described:
        fold.site = node
        loop = _UnrolledLoop(items, fold.operations.undefined, depth0)
        loop._recursion = recursion
        items = advance(loop)
    completed = False
    for item in items:
        fold.spend(3, frame, node)
        inner = _body_frame(node, frame, enclosing, loop)
        assign(fold, node.target, item, inner)
        jump = _run_if(fold, node, inner, _test(fold, node, frame, inner) if as_branch else True)
        inner.alive = False
        if jump == "break" or node in fold.deferred:
            break
        completed = completed or not jump
    return completed


def _run_if(fold: Folding, node: nodes.For, inner: Frame, test: bool | Dynamic) -> Jump:
    if not isinstance(test, Dynamic):
        return fold.run(node.body, inner) if test else None
    with Fork(fold, inner, inner.span(node.test or node)) as fork:
        fork.when(test.node, lambda: fold.run(node.body, inner))
        fork.otherwise(lambda: None)
    return None


def _filtered(
    fold: Folding, node: nodes.For, frame: Frame, items: Iterable[Value]
) -> Iterator[Any]:
    region = fold.region
    for item in items:
        fold.spend(3, frame, node)
        holder = frame.inner(node, "test")
        assign(fold, node.target, item, holder)
        test = _test(fold, node, frame, holder)
        # `loop.last` reads ahead, so under a run-time `if` it would decide when the filter runs.
        if isinstance(test, Dynamic) or fold.region is not region:
            fold.deferred.add(node)
        if test:
            yield _packed(node.target, holder)


def _packed(target: nodes.Node, holder: Frame) -> Value:
    if isinstance(target, nodes.Name):
        return holder.values[target.name]
    return tuple(_packed(inner, holder) for inner in target.iter_child_nodes())


def _test(fold: Folding, node: nodes.For, frame: Frame, holder: Frame) -> bool | Dynamic:
    """The filter's verdict on the item that `holder` has been assigned."""
    assert node.test
    tester = frame.inner(node, "test")
    tester.values.update((name, holder.values[name]) for name in tester.scope.symbols.stores)
    return fold.condition(node.test, tester)


def _body_frame(node: nodes.For, frame: Frame, enclosing: EnclosingLoop, loop: Value) -> Frame:
    inner = frame.inner(node)
    inner.loop = enclosing
    inner.buffered = inner.buffered or node.recursive
    if "loop" in inner.scope.specials:
        inner.values["loop"] = loop
    return inner


def _run_else(fold: Folding, node: nodes.For, frame: Frame) -> Jump:
    inner = frame.inner(node, "else")
    inner.buffered = inner.buffered or node.recursive
    jump = fold.run(node.else_, inner)
    inner.alive = False
    return jump


def _postpone(
    fold: Folding, node: nodes.For, frame: Frame, items: Value, loop: RunTimeLoop
) -> None:
    span = frame.span(node.iter)
    if fold.loop_depth >= MAX_RUN_TIME_LOOP_DEPTH:
        message = f"more than {MAX_RUN_TIME_LOOP_DEPTH} loops over inputs are nested here"
        raise exceeded(span, message, "flatten the data, or use a `recursive` loop")
    source, pattern = fold.code(items, span), new_pattern(fold, node.target)
    inner = _body_frame(node, frame, EnclosingLoop(node, None), loop)
    fold.loop_depth += 1
    with fold.uncertain(), fold.aside() as body:
        assign_pattern(fold, node.target, pattern, inner)
        test = _test(fold, node, frame, inner) if node.test else True
        fold.run(node.body, inner)
    inner.alive = False
    fold.loop_depth -= 1
    with fold.uncertain(), fold.aside() as otherwise:
        if node.else_:
            _run_else(fold, node, frame)
    described = loop.variable.node if "loop" in inner.scope.specials else None
    condition = None if test is True else fold.code(test, span)
    if source is not FAILED.node:
        fold.emit(span, "for", pattern, source, described, condition, body, otherwise)


def _jump(fold: Folding, node: nodes.Break | nodes.Continue, frame: Frame) -> Jump:
    jump: Jump = "break" if isinstance(node, nodes.Break) else "continue"
    assert frame.loop
    if frame.loop.region is None:
        fold.emit(frame.span(node), jump)
    elif frame.loop.region is not fold.region:
        fold.deferred.add(frame.loop.node)
    return jump


HANDLERS: Handlers = {nodes.For: _for, nodes.Break: _jump, nodes.Continue: _jump}
