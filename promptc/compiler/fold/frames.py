"""Where names live, as in Jinja2: a context for each file being written, a frame for each scope."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from jinja2 import nodes

from promptc.compiler.fold.values import Value, or_else
from promptc.compiler.parse.template import Scope, Template
from promptc.diagnostics.model import Span
from promptc.program.undefined import MISSING


class Context:
    def __init__(self, given: Mapping[str, Value], assigned: frozenset[str] = frozenset()) -> None:
        self.given = given
        # What the top level has set so far, and which of that an import does not get.
        self.variables: dict[str, Value] = {}
        self.private: set[str] = set()
        # Names that some template on the way here sets, whether or not it has yet.
        self.assigned = assigned
        # For each name, the child's block and then its parents'.
        self.blocks: dict[str, tuple[tuple[Template, nodes.Block], ...]] = {}

    def resolve(self, name: str) -> Value:
        return or_else(self.variables.get(name, MISSING), self.given.get(name, MISSING))


class EnclosingLoop(NamedTuple):
    node: nodes.For
    # The region in which the loop is being unrolled; None if it is left for run time.
    region: object | None


class Frame:
    __slots__ = (
        *("alive", "buffered", "context", "loop", "parent"),
        *("scope", "silent", "template", "top_level", "values"),
    )

    def __init__(
        self,
        template: Template,
        context: Context,
        node: nodes.Node,
        parent: "Frame | None" = None,
        branch: str = "body",
    ) -> None:
        self.template = template
        self.context = context
        self.parent = parent
        self.scope: Scope = template.scope(node, parent.scope if parent else None, branch)
        self.values: dict[str, Value] = {}
        for name, load in self.scope.loads:
            if load == "resolve":
                self.values[name] = context.resolve(name)
            else:
                self.values[name] = parent.lookup(name) if parent and load == "alias" else MISSING
        self.top_level = node is template.root
        self.alive = True
        # After `extends`, text outside blocks is dropped.
        self.silent: bool = parent.silent if parent else False
        # Whether Jinja2 collects this frame's text instead of sending it on.
        self.buffered: bool = parent.buffered if parent else False
        self.loop: EnclosingLoop | None = parent.loop if parent else None

    def inner(self, node: nodes.Node, branch: str = "body") -> "Frame":
        return Frame(self.template, self.context, node, self, branch)

    def span(self, node: nodes.Node) -> Span:
        return self.template.span(node)

    def lookup(self, name: str) -> Value:
        frame: Frame | None = self
        while frame:
            if name in frame.values:
                return frame.values[name]
            frame = frame.parent
        return self.context.resolve(name)

    def assign(self, name: str, value: Value, *, exported: bool = True) -> None:
        self.values[name] = value
        if self.top_level:
            self.context.variables[name] = value
            (self.context.private.discard if exported else self.context.private.add)(name)

    def outwards(self) -> Iterator["Frame"]:
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent

    def stored_names(self) -> set[str]:
        return set().union(*(frame.scope.symbols.stores for frame in self.outwards()))
