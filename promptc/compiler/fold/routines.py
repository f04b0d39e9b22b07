"""Macros and blocks. A call is inlined, unless an input decides how deep it recurses."""

from collections.abc import Callable, Hashable

from jinja2 import nodes

from promptc.compiler.fold.folding import Folding
from promptc.compiler.fold.frames import Context, Frame
from promptc.compiler.fold.values import Dynamic, Members, Routine, Value, is_build_time_only
from promptc.diagnostics.model import Span
from promptc.program.faults import Fault, unsupported
from promptc.program.undefined import MISSING

# Recursion on known values may still go on until an input stops it.
_MAX_UNCERTAIN_RECURSION = 8


class Writer(Routine):
    """A routine whose result is the text that it writes."""

    def write(self, fold: Folding, args: list[Value], kwargs: dict[str, Value], at: Span) -> None:
        """Raises Fault if the arguments do not fit."""
        raise NotImplementedError


class Macro(Writer):
    def __init__(self, node: nodes.Macro | nodes.CallBlock, frame: Frame) -> None:
        self.node, self.frame = node, frame
        self.label = f"{getattr(node, 'name', 'caller')}()"

    def write(self, fold: Folding, args: list[Value], kwargs: dict[str, Value], at: Span) -> None:
        if not all(frame.alive for frame in self.frame.outwards()):
            message = f"`{self.label}` is called after the scope that defined it has ended"
            raise unsupported(message, "define it at the top of the file")
        names = [parameter.name for parameter in self.node.args]
        given = dict(zip(names, args, strict=False))
        given.update((name, kwargs.pop(name, MISSING)) for name in names[len(args) :])
        specials = self.frame.template.scope(self.node, self.frame.scope).specials
        if "caller" in specials:
            caller = kwargs.pop("caller", None)
            given["caller"] = MISSING if caller is None else caller
        repair = f"it takes ({', '.join(names)})"
        if "kwargs" in specials:
            flat = [part for pair in kwargs.items() for part in pair]
            given["kwargs"] = fold.apply(("dict",), flat, self.node, self.frame)
        elif kwargs:
            raise Fault(f"`{self.label}` does not take `{next(iter(kwargs))}` here", repair)
        if "varargs" in specials:
            given["varargs"] = fold.apply(("tuple",), args[len(names) :], self.node, self.frame)
        elif len(args) > len(names):
            raise Fault(f"`{self.label}` is given {len(args)} arguments", repair)
        call(fold, self.node, self, self.label, given, self._enter, at)

    def _enter(self, fold: Folding, given: dict[str, Value]) -> None:
        frame = self.frame.inner(self.node)
        frame.silent, frame.buffered, frame.loop = False, True, None
        frame.values.update(given)
        optional = self.node.args[len(self.node.args) - len(self.node.defaults) :]
        defaults = {p.name: d for p, d in zip(optional, self.node.defaults, strict=True)}
        for name, value in given.items():
            if value is MISSING:
                value = fold.evaluate(defaults[name], frame) if name in defaults else MISSING
                frame.values[name] = fold.keep(fold.read(name, value), frame.span(self.node))
        fold.run(self.node.body, frame)
        frame.alive = False


class Block(Writer):
    """One in a chain of blocks of the same name, which starts at the youngest child's."""

    def __init__(self, context: Context, name: str, position: int = 0) -> None:
        self.context, self.name, self.position = context, name, position

    def find(self, name: str) -> Value:
        position = self.position + 1
        exists = name == "super" and position < len(self.context.blocks[self.name])
        return Block(self.context, self.name, position) if exists else MISSING

    def write(self, fold: Folding, args: list[Value], kwargs: dict[str, Value], at: Span) -> None:
        if args or kwargs:
            raise Fault("a block takes no arguments", "make it a macro")
        template, node = self.context.blocks[self.name][self.position]
        frame = Frame(template, self.context, node)
        specials = {
            "self": own_blocks(self.context),
            "super": fold.read("super", self.find("super")),
        }
        frame.values.update((name, specials[name]) for name in frame.scope.specials)
        with fold.calling(node, f"block {self.name}", at):
            fold.run(node.body, frame)
        frame.alive = False


def own_blocks(context: Context) -> Members:
    """The value of `self`."""
    return Members(lambda name: Block(context, name) if name in context.blocks else MISSING)


def call(
    fold: Folding,
    node: nodes.Node,
    closure: Hashable,
    label: str,
    given: dict[str, Value],
    enter: Callable[[Folding, dict[str, Value]], object],
    at: Span,
) -> None:
    """Has `enter` write the body of a macro or a recursive loop, in place or as a function."""
    recursion = ("recursion", node)
    if recursion not in fold.deferred:
        regions = [region for callee, _, region in fold.calls if callee is node]
        unknown = any(isinstance(value, Dynamic) for value in given.values())
        uncertain = regions and regions[-1] is not fold.region
        if uncertain and (unknown or len(regions) >= _MAX_UNCERTAIN_RECURSION):
            fold.deferred.add(recursion)
            return
        with fold.calling(node, label, at):
            enter(fold, {name: fold.keep(value, at) for name, value in given.items()})
        return
    # Macros cannot be passed at run time, so there is a function for each set of them.
    fixed = {n: v for n, v in given.items() if v is MISSING or is_build_time_only(v)}
    passed = [name for name in given if name not in fixed]
    key = (closure, *fixed.items(), *passed)
    if not (function := fold.functions.get(key)):
        function = fold.functions[key] = fold.variable()
        parameters = {name: Dynamic(fold.variable()) for name in passed}
        fold.capture_depth += 1
        with fold.calling(node, label, at), fold.uncertain(), fold.aside() as body:
            enter(fold, given | parameters)
        fold.capture_depth -= 1
        del fold.functions[key]
        fold.emit(at, "def", function, ["tuple", *(p.node for p in parameters.values())], body)
    fold.emit(at, "print", ["invoke", function, *(fold.code(given[name], at) for name in passed)])
