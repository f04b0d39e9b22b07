"""Follows a template through its scopes and includes, to the names that a caller gives."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from jinja2 import nodes

from promptc.adopt.expression_uses import ExpressionUses, Scope
from promptc.adopt.include_names import Pattern, Slot, files_matching, patterns_of
from promptc.adopt.library import Library
from promptc.adopt.shapes import Shape
from promptc.compiler.parse.template import Template
from promptc.compiler.settings import JinjaOptions
from promptc.diagnostics.model import Refusal, SourceFile, Span

REFERENCES = (nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)
# Of includes, and of the scopes that one file is read in. The compiler finds what lies beyond.
_MAX_DEPTH = 12
_MAX_VISITS = 16


class Uses(ExpressionUses):
    def __init__(
        self,
        template: Template,
        library: Library,
        options: JinjaOptions,
        choices: Mapping[str, Sequence[str]],
    ) -> None:
        """`choices` are values that inputs are known to take."""
        super().__init__(template)
        # The names of the files that it reaches.
        self.files: set[str] = set()
        # Those of them that can be read.
        self.sources: set[SourceFile] = set()
        # For each input in a file's name, the values that name a file.
        self.choices: dict[str, list[str]] = {}
        # Those of them for which a value that names no file is no error.
        self.open_ended: set[str] = set()
        # Names that it sets only under a condition, so that Jinja2 looks among the inputs too.
        self.sometimes_set: set[str] = set()
        self._library, self._options, self._known = library, options, choices
        self._visits: dict[str, dict[frozenset[str], Scope]] = {}
        self._depth = 0
        self._file(template, {})
        # Jinja2's own analysis lists a throw-away name such as `_`, so callers may pass it.
        self.unread = self.sometimes_set - self._read
        for name in sorted(self.unread):
            self.input(name)

    def follow(self, name: str, scope: Scope) -> Scope:
        """Reads a file, and gives its names. The compiler reports one that is missing or faulty."""
        key, visits, files = (
            frozenset(scope),
            self._visits.setdefault(name, {}),
            self._library.files,
        )
        within_limits = self._depth < _MAX_DEPTH and len(visits) < _MAX_VISITS
        if key not in visits and name in self._library.on_disk and within_limits:
            self.files.add(name)
            visits[key] = scope = dict(scope)
            with suppress(Refusal):
                file = files.text(name, files.start_of(name))
                self.sources.add(file)
                self._file(files.once(Template, file, 0, self._options), scope)
        return visits.get(key, {})

    def _file(self, template: Template, scope: Scope) -> None:
        outer, self._template = self._template, template
        self._depth += 1
        body = template.root.body
        parents = [node for node in body if isinstance(node, nodes.Extends)]
        blocks = [node for node in body if parents and isinstance(node, nodes.Block)]
        self._run((n for n in body if not (parents and isinstance(n, nodes.Block))), scope)
        for parent in parents:
            scope |= self._reference(parent.template, scope)
        self._run(blocks, scope)
        self._template = outer
        self._depth -= 1

    def _run(self, statements: Iterable[nodes.Node], scope: Scope) -> Scope:
        for node in statements:
            self._statement(node, scope)
        return scope

    def _statement(self, node: nodes.Node, scope: Scope) -> None:
        match node:
            case nodes.If():
                self._branches(node, scope)
            case nodes.For():
                self._loop(node, scope)
            case nodes.Assign():
                self._assign(node.target, self._named(node.node, scope), scope)
            case nodes.AssignBlock() | nodes.FilterBlock():
                self._run(node.body, dict(scope))
                self._values([node.filter] if node.filter else [], scope)
                if isinstance(node, nodes.AssignBlock):
                    self._assign(node.target, Shape(), scope)
            case nodes.With():
                inner = dict(scope)
                for target, value in zip(node.targets, node.values, strict=True):
                    self._assign(target, self._named(value, scope), inner)
                self._run(node.body, inner)
            case nodes.Macro() | nodes.CallBlock():
                self._macro(node, scope)
            case nodes.Block() | nodes.Scope():
                self._run(node.body, dict(scope))
            case nodes.Include():
                self._reference(node.template, scope, node.ignore_missing)
            case nodes.Import():
                scope[node.target] = Shape(members=self._reference(node.template, scope))
            case nodes.FromImport():
                members = self._reference(node.template, scope)
                for entry in node.names:
                    member, name = entry if isinstance(entry, tuple) else (entry, entry)
                    scope[name] = members.get(member) or Shape()
            case nodes.Output() | nodes.ExprStmt():
                self._values(list(node.iter_child_nodes()), scope)

    def _branches(self, node: nodes.If, scope: Scope) -> None:
        ends = []
        for branch in (node, *node.elif_):
            self._test(branch.test, scope)
            ends.append(self._run(branch.body, dict(scope)))
        ends.append(self._run(node.else_, dict(scope)))
        for name in {name for end in ends for name in end} - set(scope):
            if all(name in end for end in ends):
                scope[name] = ends[0][name]
            else:
                self.sometimes_set.add(name)

    def _loop(self, node: nodes.For, scope: Scope) -> None:
        items = self._value(node.iter, scope)
        inner = {**scope, "loop": Shape(parameters={"items": items})}
        item = Shape() if "mapping" in items.signs else items.content("list")
        if isinstance(node.iter, nodes.List | nodes.Tuple):
            item.patterns = self._patterns(node.iter, scope)
        self._assign(node.target, item, inner)
        if node.test:
            self._test(node.test, inner)
        self._run(node.body, inner)
        self._run(node.else_, dict(scope))

    def _macro(self, node: nodes.Macro | nodes.CallBlock, scope: Scope) -> None:
        parameters = {argument.name: Shape() for argument in node.args}
        self._values(node.defaults, scope | parameters)
        # A macro runs when it is called, and by then the rest of its file has set its names.
        later = ["caller", "varargs", "kwargs"]
        if isinstance(node, nodes.Macro):
            scope[node.name] = Shape(parameters=parameters)
            later += self._template.scope(self._template.root, None).symbols.stores
        else:
            self._value(node.call, scope)
        self._run(node.body, {name: Shape() for name in later} | scope | parameters)

    def _named(self, node: nodes.Node, scope: Scope) -> Shape:
        shape = self._value(node, scope)
        if not shape.signs and not isinstance(node, nodes.Name | nodes.Getattr | nodes.Getitem):
            shape.patterns = self._patterns(node, scope)
        return shape

    def _assign(self, target: nodes.Node, shape: Shape, scope: Scope) -> None:
        if isinstance(target, nodes.Name):
            scope[target.name] = shape
        elif isinstance(target, nodes.Tuple):
            shape.signs.add("tuple")
            for index, part in enumerate(target.items):
                self._assign(part, shape.member(str(index)), scope)

    def _patterns(self, node: nodes.Node, scope: Scope) -> list[Pattern]:
        return patterns_of(node, lambda n: scope[n].patterns if n in scope else [(Slot(n),)])

    def _reference(self, node: nodes.Node, scope: Scope, optional: bool = False) -> Scope:
        """Reads each file that the expression can name, and gives the names that they set."""
        self._quietly(node, scope)
        optional = optional or isinstance(node, nodes.List | nodes.Tuple)
        names: Scope = {}
        for pattern in self._patterns(node, scope):
            slots = [piece.name for piece in pattern if isinstance(piece, Slot) and piece.name]
            for slot in slots:
                self.choices.setdefault(slot, [])
            self.open_ended.update(slots if optional else ())
            for name, values in self._matches(pattern, self._template.span(node)):
                names |= self.follow(name, scope)
                for slot, value in values.items():
                    self.choices[slot] += [value] * (value not in self.choices[slot])
        return names

    def _matches(self, pattern: Pattern, at: Span) -> list[tuple[str, dict[str, str]]]:
        found = list(files_matching(pattern, self._library.on_disk))
        match pattern:
            case [Slot(name=slot)] if slot in self._known:
                found += [(name, {slot: name}) for name in self._known[slot]]
        files = self._library.files
        return [match for match in found if not match[1] or files.path(match[0]) != at.file.path]
