"""One walk over a whole file: finds its blocks, and refuses what no input could make right."""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from unicodedata import is_normalized

from jinja2 import nodes

from promptc.compiler.limits import MAX_BRANCHES, MAX_SYNTAX_DEPTH
from promptc.compiler.parse.syntax import too_deep
from promptc.diagnostics.model import Refusal, Span, error
from promptc.program.methods import MUTATORS

# What a `break` would meet on its way out.
_LOOP, _CAPTURE, _NOTHING = "loop", "capture", "nothing"
_ENCLOSING: dict[type, str] = {
    nodes.FilterBlock: _CAPTURE,
    nodes.AssignBlock: _CAPTURE,
    nodes.Macro: _NOTHING,
    nodes.CallBlock: _NOTHING,
    nodes.Block: _NOTHING,
}


class Survey(NamedTuple):
    blocks: dict[str, nodes.Block]
    # Whether it calls a method such as `append`.
    mutates: bool
    names: set[str]


def survey(root: nodes.Template, span: Callable[[nodes.Node], Span]) -> Survey:
    """Raises Refusal, with every fault that it found."""
    blocks: dict[str, nodes.Block] = {}
    names: set[str] = set()
    mutates = False
    faults = []
    parent = next((node for node in root.body if isinstance(node, nodes.Extends)), None)
    for node, depth, enclosing in _walk(root):
        if depth > MAX_SYNTAX_DEPTH:
            raise too_deep(span(node))
        fault = None
        if isinstance(node, nodes.Name):
            names.add(node.name)
            fault = _name_fault(node, enclosing)
        elif isinstance(node, nodes.Getattr):
            mutates = mutates or node.attr in MUTATORS
        elif isinstance(node, nodes.Block):
            if blocks.setdefault(node.name, node) is not node:
                fault = "syntax", f"block `{node.name}` is defined twice", "rename one of them"
        elif isinstance(node, nodes.Stmt) and node is not parent:
            fault = _statement_fault(node, enclosing)
        if fault:
            faults.append(error(fault[0], span(node), *fault[1:]))
    if faults:
        raise Refusal(*faults)
    return Survey(blocks, mutates, names)


def _walk(root: nodes.Template) -> Iterator[tuple[nodes.Node, int, str]]:
    stack: list[tuple[nodes.Node, int, str]] = [(root, 0, _NOTHING)]
    while stack:
        yield (entry := stack.pop())
        node, depth, enclosing = entry
        if isinstance(node, nodes.For):
            # A loop's `else` is outside the loop.
            outside = _NOTHING if node.recursive else enclosing
            stack += [(child, depth + 1, outside) for child in node.else_]
            stack += [(c, depth + 1, _LOOP) for c in node.iter_child_nodes(exclude=("else_",))]
        elif not isinstance(node, nodes.TemplateData | nodes.Name | nodes.Const):
            inner = _ENCLOSING.get(type(node), enclosing)
            stack += [(child, depth + 1, inner) for child in node.iter_child_nodes()][::-1]


def _name_fault(node: nodes.Name, enclosing: str) -> tuple[str, str, str] | None:
    if node.name == "loop" and node.ctx == "store" and enclosing == _LOOP:
        return "syntax", "`loop` cannot be assigned inside a loop", "use another name"
    if not is_normalized("NFKC", node.name):
        message = f"Jinja2 confuses `{node.name}` with the same name in plain letters"
        return "unsupported", message, "type the name again, without ligatures or combining marks"
    return None


def _statement_fault(node: nodes.Stmt, enclosing: str) -> tuple[str, str, str] | None:
    match node:
        case nodes.Break() | nodes.Continue() if enclosing == _NOTHING:
            return "syntax", "there is no loop here to leave", "move it inside a `{% for %}`"
        case nodes.Break() | nodes.Continue() if enclosing == _CAPTURE:
            message = "leaving a loop from inside a filter or set block drops that block's text"
            return "unsupported", message, "move it before or after the block"
        case nodes.Extends():
            message = "a file can extend only once, and not from inside another tag"
            return "unsupported", message, 'choose in the name: {% extends "a" if x else "b" %}'
        case nodes.ScopedEvalContextModifier():
            message = "`autoescape` is for HTML, and Jinja2 applies it unevenly"
            return "unsupported", message, "remove it, and write `| e` where a value needs escaping"
        case nodes.If() if len(node.elif_) >= MAX_BRANCHES:
            message = f"this `if` has more than {MAX_BRANCHES} branches"
            return "limit-exceeded", message, "look the text up in a [data] table"
    return None
