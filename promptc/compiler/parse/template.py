"""A parsed file. Every prompt that uses the file shares it, so it holds nothing of theirs."""

from collections.abc import Callable
from typing import NamedTuple

from jinja2 import nodes
from jinja2.compiler import find_undeclared
from jinja2.idtracking import Symbols

from promptc.compiler.parse.survey import survey
from promptc.compiler.parse.syntax import parse, word_at
from promptc.compiler.settings import JinjaOptions
from promptc.diagnostics.model import SourceFile, Span

# For each kind of node that has no first token of its own, the field that has.
_STARTS_WITH: dict[type, Callable[..., nodes.Node | None]] = {
    **dict.fromkeys(
        (nodes.Getattr, nodes.Getitem, nodes.Call, nodes.Filter, nodes.Test), lambda n: n.node
    ),
    **dict.fromkeys(nodes.BinExpr.__subclasses__(), lambda n: n.left),
    nodes.Compare: lambda n: n.expr,
    nodes.CondExpr: lambda n: n.expr1,
}


class Scope(NamedTuple):
    """The names of one frame, from Jinja2's own analysis, in which even dead code counts."""

    symbols: Symbols
    # Each name, and where its first value comes from: "resolve", "alias" or nowhere.
    loads: tuple[tuple[str, str], ...]
    # Those of `loop`, `caller`, `varargs`, `kwargs`, `self` and `super` that the frame provides.
    specials: frozenset[str]


class Template:
    def __init__(self, file: SourceFile, start: int, options: JinjaOptions) -> None:
        """Raises Refusal."""
        self.file = file
        self.root = parse(file, start, options)
        self._scopes: dict[tuple[nodes.Node, str], Scope] = {}
        self._spans: dict[nodes.Node, Span] = {}
        self.blocks, self.mutates, self._specials = survey(self.root, self.span)

    def span(self, node: nodes.Node) -> Span:
        """Of the node's first word."""
        if node not in self._spans:
            first = node
            while (inner := _STARTS_WITH.get(type(first))) and (child := inner(first)):
                first = child
            self._spans[node] = self.own_span(first)
        return self._spans[node]

    def own_span(self, node: nodes.Node) -> Span:
        """Of the token that made the node, such as a filter's name."""
        return word_at(self.file, node.lineno)

    def scope(self, node: nodes.Node, parent: Scope | None, branch: str = "body") -> Scope:
        """`branch` tells a loop's "body", "test" and "else" apart."""
        if (node, branch) not in self._scopes:
            symbols = Symbols(parent.symbols if parent else None)
            specials = self._specials_of(node) if branch == "body" else frozenset()
            for name in sorted(specials):
                symbols.declare_parameter(name)
            symbols.analyze_node(node, for_branch=branch)
            loads = tuple((name, symbols.loads[ref][0]) for name, ref in symbols.refs.items())
            self._scopes[node, branch] = Scope(symbols, loads, specials)
        return self._scopes[node, branch]

    def _specials_of(self, node: nodes.Node) -> frozenset[str]:
        match node:
            case nodes.For():
                scoped = self.blocks and any(b.scoped for b in node.find_all(nodes.Block))
                if node.recursive or scoped:
                    return frozenset({"loop"})
                names = {"loop"}
            case nodes.Macro() | nodes.CallBlock():
                names = {"caller", "varargs", "kwargs"} - {arg.name for arg in node.args}
            case nodes.Block():
                names = {"self", "super"}
            case nodes.Template():
                names = {"self"}
            case _:
                return frozenset()
        names &= self._specials
        return frozenset(find_undeclared(node.body, names) if names else ())
