"""Reads expressions for the inputs and filters that they use, and for how they use them."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from jinja2 import nodes
from jinja2.defaults import DEFAULT_NAMESPACE
from jinja2.filters import FILTERS

from promptc.adopt.include_names import Slot
from promptc.adopt.shapes import Shape
from promptc.compiler.parse.template import Template
from promptc.diagnostics.model import Span

Scope: TypeAlias = dict[str, Shape]

_BUILT_IN = {"lipsum", "self", "super"}
# Modules that applications hand to templates. Left undeclared, the compiler refuses their use.
_MODULE_USE = re.compile(
    r"(datetime|date|timezone|arrow|pendulum|moment)\.(now|utcnow|today|datetime\.\w+|date\.today)"
    r"|time\.(time|time_ns|ctime|localtime|gmtime)|uuid\.uuid\d|os\.(environ|getenv|getcwd|getpid)"
    r"|random\.(rand\w+|choices?|sample|shuffle|uniform)|secrets\.token_\w+|socket\.gethostname"
)
_SAME_ITEMS = {"list", "sort", "reverse", "unique", "select", "reject", "selectattr", "rejectattr"}
_ONE_ITEM = {"first", "last", "min", "max"}
_FILTER_SIGNS = {
    **dict.fromkeys(("abs", "round", "int", "float", "filesizeformat"), "number"),
    **dict.fromkeys(("indent", "wordwrap", "truncate", "trim", "lower", "upper"), "text"),
    **dict.fromkeys(("length", "count", "join", "map", "sum", "groupby", "batch", "slice"), "list"),
    **dict.fromkeys(("items", "dictsort"), "mapping"),
}
_DATE_METHODS = {"strftime", "isoformat", "weekday", "isoweekday", "astimezone"}
_NUMERIC = (nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Pow, nodes.Neg)


class ExpressionUses:
    def __init__(self, template: Template) -> None:
        self.inputs: dict[str, Shape] = {}
        # Where each input is first used for more than a test.
        self.written: dict[str, Span] = {}
        self.filters: set[str] = set()
        self.modules: set[str] = set()
        # Every name that is read, input or not.
        self._read: set[str] = set()
        self._template = template
        self._testing = False

    def input(self, name: str) -> Shape:
        return self.inputs.setdefault(name, Shape(patterns=[(Slot(name),)]))

    def _test(self, node: nodes.Node, scope: Scope) -> Shape:
        shape = self._quietly(node, scope)
        shape.signs.add("tested")
        return shape

    def _value(self, node: nodes.Node, scope: Scope) -> Shape:
        match node:
            case nodes.Name(name=name):
                return self._name(name, node, scope)
            case nodes.Getattr() if self._is_module_use(node, scope):
                return Shape()
            case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=str() as key)):
                return self._value(node.node, scope).member(key)
            case nodes.Getitem():
                return self._item(node, scope)
            case nodes.Call():
                return self._call(node, scope)
            case nodes.Filter():
                return self._filter(node, scope)
            case nodes.Compare():
                self._compare(node, scope)
            case nodes.Test():
                self._apply_test(self._test(node.node, scope), node.name, node.args)
                self._values(node.args, scope)
            case nodes.Not():
                self._test(node.node, scope)
            case nodes.And() | nodes.Or():
                for shape in (shapes := self._values([node.left, node.right], scope)):
                    shape.signs.add("tested")
                return shapes[0]
            case nodes.CondExpr():
                self._test(node.test, scope)
                return self._values(list(node.iter_child_nodes(exclude=("test",))), scope)[0]
            case _:
                self._operands(node, scope)
        return Shape()

    def _values(self, listed: Sequence[nodes.Node], scope: Scope) -> list[Shape]:
        return [self._value(node, scope) for node in listed]

    def _quietly(self, node: nodes.Node, scope: Scope) -> Shape:
        outer, self._testing = self._testing, True
        shape = self._value(node, scope)
        self._testing = outer
        return shape

    def _name(self, name: str, node: nodes.Node, scope: Scope) -> Shape:
        self._read.add(name)
        if name in scope or name in _BUILT_IN:
            return scope.get(name) or Shape()
        if not self._testing:
            self.written.setdefault(name, self._template.span(node)._replace(length=len(name)))
        return self.input(name)

    def _is_module_use(self, node: nodes.Node, scope: Scope) -> bool:
        path: list[str] = []
        while isinstance(node, nodes.Getattr):
            path, node = [node.attr, *path], node.node
        if not isinstance(node, nodes.Name) or node.name in scope:
            return False
        if found := _MODULE_USE.fullmatch(".".join([node.name, *path])):
            self.modules.add(node.name)
        return bool(found)

    def _item(self, node: nodes.Getitem, scope: Scope) -> Shape:
        owner, _ = self._values([node.node, node.arg], scope)
        if isinstance(node.arg, nodes.Slice):
            return owner
        is_key = isinstance(node.arg, nodes.Name | nodes.Getattr) and "list" not in owner.signs
        return owner.content("mapping" if is_key else "list")

    def _call(self, node: nodes.Call, scope: Scope) -> Shape:
        arguments = self._values(node.args, scope)
        named = {str(keyword.key): self._value(keyword.value, scope) for keyword in node.kwargs}
        self._values(list(node.iter_child_nodes(only=("dyn_args", "dyn_kwargs"))), scope)
        if isinstance(node.node, nodes.Getattr) and not self._is_module_use(node.node, scope):
            owner, name = self._value(node.node.node, scope), node.node.attr
            is_macro = name in owner.members and owner.members[name].parameters
            if not is_macro and (result := _built_in_method(owner, name, node.args, arguments)):
                return result
            callee = owner.member(name)
        elif isinstance(node.node, nodes.Name) and node.node.name in DEFAULT_NAMESPACE:
            callee = scope.get(node.node.name) or Shape()
        else:
            callee = self._value(node.node, scope)
        if isinstance(node.node, nodes.Name) and node.node.name == "range":
            for shape in arguments:
                shape.signs.add("number")
        for name, shape in (dict(zip(callee.parameters, arguments, strict=False)) | named).items():
            shape.absorb(callee.parameters.get(name, shape))
        return callee.content("called")

    def _filter(self, node: nodes.Filter, scope: Scope) -> Shape:
        name, subject = node.name, self._value(node.node, scope) if node.node else Shape()
        self._values(list(node.iter_child_nodes(exclude=("node",))), scope)
        texts = _texts(node.args)
        self.filters.update({name, *(texts[:1] if name == "map" else ())} - FILTERS.keys())
        if name in ("default", "d"):
            subject.signs |= {"tested", "defaulted"}
            return subject
        if name in _FILTER_SIGNS:
            subject.signs.add(_FILTER_SIGNS[name])
        if name in ("items", "dictsort"):
            return _pairs(subject)
        keys = _texts([keyword.value for keyword in node.kwargs if keyword.key == "attribute"])
        keys += texts[:1] if name in ("selectattr", "rejectattr", "groupby", "sum") else []
        member = subject.content("list") if keys or name == "sum" else Shape()
        for key in ".".join(keys).split(".") if keys else ():
            member = member.member(key)
        if name in ("selectattr", "rejectattr"):
            member.signs.add("tested")
            self._apply_test(member, "".join(texts[1:2]), node.args[2:])
        elif name == "sum":
            member.signs.add("number")
        elif name == "map" and keys:
            return Shape(inner=member)
        elif name == "groupby":
            return Shape(inner=Shape(members={"1": subject, "list": subject}))
        elif name in ("batch", "slice"):
            return Shape(inner=subject)
        if name in _SAME_ITEMS | _ONE_ITEM:
            item = subject.content("list")
            return item if name in _ONE_ITEM else subject
        return Shape()

    def _apply_test(self, subject: Shape, name: str, arguments: Sequence[nodes.Node]) -> None:
        if name in ("defined", "undefined"):
            subject.signs.add("defaulted")
        elif name in ("odd", "even", "divisibleby"):
            subject.signs.add("number")
        elif name == "none":
            subject.constants.append(None)
        for argument in arguments:
            _compare_with(subject, argument)

    def _compare(self, node: nodes.Compare, scope: Scope) -> None:
        left, subject = node.expr, self._quietly(node.expr, scope)
        for operand in node.ops:
            other = self._quietly(operand.expr, scope)
            if operand.op not in ("in", "notin"):
                _compare_with(other, left)
            elif not other.signs & {"text", "mapping"} and not other.members:
                _compare_with(other.content("list"), left)
            _compare_with(subject, operand.expr)
            if operand.op in ("lt", "lteq", "gt", "gteq"):
                subject.signs.add("number")
                other.signs.add("number")
            left, subject = operand.expr, other

    def _operands(self, node: nodes.Node, scope: Scope) -> None:
        children = list(node.iter_child_nodes())
        joins = any(
            _texts([it]) or isinstance(it, nodes.Add | nodes.Filter | nodes.List) for it in children
        )
        by_number = isinstance(node, nodes.Add | nodes.Mod) and not joins
        for shape in self._values(children, scope):
            if by_number or isinstance(node, (*_NUMERIC, nodes.Slice)):
                shape.signs.add("number")


def _built_in_method(
    owner: Shape, name: str, written: Sequence[nodes.Node], arguments: Sequence[Shape]
) -> Shape | None:
    """The result of a method of Python's own types; None for one of the application's."""
    if name == "get" and (keys := _texts(written[:1])):
        owner.signs.add("mapping")
        member = owner.member(keys[0])
        member.signs.add("tested")
        return member
    if name in ("items", "keys", "values", "get"):
        value = owner.content("mapping")
        return {"items": _pairs(owner), "values": Shape(inner=value), "get": value}.get(
            name, Shape()
        )
    if name == "append" and arguments:
        owner.signs.add("list")
        owner.inner = owner.inner or arguments[0]
    elif name in _DATE_METHODS:
        owner.signs.add("date")
    elif hasattr(str, name):
        owner.signs.add("text")
        for argument in written if name in ("startswith", "endswith") else ():
            _compare_with(owner, argument)
    else:
        return None
    return Shape()


def _pairs(mapping: Shape) -> Shape:
    return Shape(inner=Shape(members={"1": mapping.content("mapping")}))


def _compare_with(shape: Shape, node: nodes.Node) -> None:
    for item in node.items if isinstance(node, nodes.List | nodes.Tuple) else [node]:
        if isinstance(item, nodes.Const) and item.value not in shape.constants:
            shape.constants.append(item.value)
            shape.signs |= {"number"} if _is_number(item) else set()


def _texts(listed: Sequence[nodes.Node]) -> list[str]:
    return [n.value for n in listed if isinstance(n, nodes.Const) and isinstance(n.value, str)]


def _is_number(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Const) and type(node.value) in (int, float)
