"""Folds the tags that bring in other files: `include`, `import`, `extends` and `block`."""

from collections.abc import Callable
from functools import partial

from jinja2 import nodes

from promptc.compiler.fold.branching import Fork
from promptc.compiler.fold.folding import Folding, Handlers
from promptc.compiler.fold.frames import Context, Frame
from promptc.compiler.fold.outcomes import Outcomes, Unknown
from promptc.compiler.fold.routines import Block, own_blocks
from promptc.compiler.fold.state import OWNERSHIP
from promptc.compiler.fold.values import FAILED, GLOBALS, Dynamic, Members, Merge, Value
from promptc.compiler.limits import MAX_BRANCHES
from promptc.compiler.parse.template import Template
from promptc.compiler.residual import statements_in, without_output
from promptc.diagnostics.model import Refusal, Span
from promptc.program.undefined import MISSING, Undefined


def render(fold: Folding, template: Template, context: Context, at: Span) -> None:
    """Writes a whole file, and then the parent that it extends."""
    if template.mutates:
        fold.deferred.add(OWNERSHIP)
    for name, block in template.blocks.items():
        context.blocks[name] = (*context.blocks.get(name, ()), (template, block))
    frame = Frame(template, context, template.root)
    context.assigned |= frame.scope.symbols.stores
    if frame.scope.specials:
        frame.values["self"] = own_blocks(context)
    extension: tuple[Value, Span] | None = None
    with fold.calling(template, template.file.path, at):
        for node in template.root.body:
            if isinstance(node, nodes.Extends):
                span = frame.span(node.template)
                extension = fold.keep(fold.evaluate(node.template, frame), span), span
                frame.silent = True
            else:
                fold.run([node], frame)
        if extension:
            _for_each_file(fold, *extension, frame, partial(_extend, fold, context, extension[1]))


def _extend(fold: Folding, context: Context, at: Span, parent: Template) -> None:
    blocks = dict(context.blocks)
    render(fold, parent, context, at)
    # An input may choose among parents, and each must find the child's blocks alone.
    if fold.assumptions:
        context.blocks = blocks


def _include(fold: Folding, node: nodes.Include, frame: Frame) -> None:
    span = frame.span(node.template)
    if frame.buffered and not node.with_context:
        message = "inside a macro or a filter block, Jinja2 misplaces an include `without context`"
        fold.report("unsupported", span, message, "remove `without context`")
        return

    def write(template: Template) -> None:
        render(fold, template, _context_for(fold, frame, node.with_context, span), span)

    _for_each_file(
        fold, fold.evaluate(node.template, frame), span, frame, write, node.ignore_missing
    )


def _block(fold: Folding, node: nodes.Block, frame: Frame) -> None:
    if frame.top_level and frame.silent:
        return
    context, span = frame.context, frame.span(node)
    if node.required and len(context.blocks[node.name]) == 1:
        message = f"block `{node.name}` is required, and no child defines it"
        fold.report("render-error", span, message, "define it in the file that extends this one")
    if node.scoped:
        context = _context_for(fold, frame, True, span)
        context.blocks = dict(frame.context.blocks)
    Block(context, node.name).write(fold, [], {}, span)


def _context_for(fold: Folding, frame: Frame, with_context: bool, at: Span) -> Context:
    stored = frame.stored_names()
    assigned = frame.context.assigned | stored
    if not with_context:
        return Context(GLOBALS, assigned)
    given = {**frame.context.given, **frame.context.variables}
    fold.budget.steps -= len(given) // 16
    for name in sorted(stored):
        value = frame.lookup(name)
        if given.get(name, MISSING) is not MISSING and _may_be_unset(value) and not frame.top_level:
            message = (
                f"whether this sees the `{name}` set here or the outer one depends on an input"
            )
            fold.report("unsupported", at, message, "give the two different names")
        if value is not MISSING:
            given[name] = value
    return Context(given, assigned)


def _may_be_unset(value: Value) -> bool:
    return isinstance(value, Merge) and any(held is MISSING for _, held in value.arms)


def _import(fold: Folding, node: nodes.Import | nodes.FromImport, frame: Frame) -> None:
    module = _module(fold, node, frame)
    if isinstance(node, nodes.Import):
        frame.assign(node.target, module or FAILED, exported=False)
        return
    for entry in node.names:
        name, alias = entry if isinstance(entry, tuple) else (entry, entry)
        frame.assign(
            alias, fold.read(name, module.find(name)) if module else FAILED, exported=False
        )


def _module(fold: Folding, node: nodes.Import | nodes.FromImport, frame: Frame) -> Members | None:
    name, span = fold.evaluate(node.template, frame), frame.span(node.template)
    if isinstance(name, Dynamic):
        if name is not FAILED:
            message = "an input cannot choose the file to import"
            fold.report("unsupported", span, message, "import each, or choose with `{% include %}`")
        return None
    if not (template := _load(fold, name, span, optional=False)):
        return None
    if node.with_context:
        return _run_module(fold, template, _context_for(fold, frame, True, span), span)
    # Jinja2 runs such a file once, wherever and however often it is imported.
    if template not in fold.modules:
        with fold.uncertain(region=fold.root_region), fold.aside() as left:
            module = _run_module(fold, template, _context_for(fold, frame, False, span), span)
        fold.modules[template] = module
        if any(FAILED.node not in statement for statement in statements_in(left)):
            message = f"the top level of {template.file.path} has state or work for run time"
            repair = "move that into a macro, or import the file `with context`"
            fold.report("unsupported", span, message, repair)
    found: Members = fold.modules[template]
    return found


def _run_module(fold: Folding, template: Template, context: Context, at: Span) -> Members:
    def exported(name: str) -> Value:
        hidden = name.startswith("_") or name in context.private
        return MISSING if hidden else context.variables.get(name, MISSING)

    has_roles = fold.has_roles
    with fold.aside() as body:
        render(fold, template, context, at)
    fold.has_roles = has_roles
    # Reading a name that an `if` sets adds to that `if`, so it has to come before the copy.
    for name, value in context.variables.items():
        if isinstance(value, Merge):
            fold.read(name, value)
    fold.body += without_output(body)
    return Members(exported)


def _for_each_file(
    fold: Folding,
    name: Value,
    at: Span,
    frame: Frame,
    write: Callable[[Template], None],
    optional: bool = False,
) -> None:
    """Writes the file of that name, or a branch for each file that the inputs can name."""

    def write_named(known: Value) -> None:
        if template := _load(fold, known, at, optional):
            write(template)

    if not isinstance(name, Dynamic):
        write_named(name)
        return
    if name is FAILED or not (names := _possible_names(fold, name, at)):
        return
    if len(names) == 1:
        write_named(names[0])
        return
    chosen = fold.variable()
    fold.definitions[chosen[1]] = name.node
    fold.emit(at, "set", chosen, name.node)
    with Fork(fold, frame, at) as fork:
        for known in names[:-1]:
            fork.when(["==", chosen, fold.code(known, at)], partial(write_named, known))
        fork.otherwise(partial(write_named, names[-1]))


def _possible_names(fold: Folding, name: Dynamic, at: Span) -> list[Value]:
    header = fold.header
    outcomes = Outcomes(header.inputs, fold.definitions, fold.operations, header.jinja.filters)
    try:
        names = outcomes.of(name.node, fold.assumptions)
        if len(names) > MAX_BRANCHES:
            raise Unknown
        return names
    except Unknown:
        behind = outcomes.inputs_behind(name.node)
        endless = [i.name for i in header.inputs if i.name in behind and not i.possible_values]
        repair = f"name at most {MAX_BRANCHES} files, from inputs with `choices`"
        if endless:
            repair = f'list the values that it can have: {endless[0]} = {{ choices = ["a", "b"] }}'
        fold.report("unsupported", at, "the build cannot tell which files this can name", repair)
    except Exception as failure:
        fold.fail(failure, at)
    return []


def _load(fold: Folding, name: Value, at: Span, optional: bool) -> Template | None:
    """Of a list of names, the first file that exists. None if there is none, or it is faulty."""
    listed = list(name) if isinstance(name, list | tuple) else [name]
    names = [candidate for candidate in listed if isinstance(candidate, str)]
    if not names and (isinstance(name, Undefined) or not optional):
        message = f"{name.subject} is undefined, so" if isinstance(name, Undefined) else "here"
        repair = "name a file; if an input may be omitted, test it with `{% if %}` first"
        fold.report("render-error", at, f"{message} no file is named", repair)
    found = next(filter(fold.files.exists, names), None)
    if found is None and (optional or not names):
        return None
    try:
        file = fold.files.text(names[0] if found is None else found, at)
        return fold.files.once(Template, file, 0, fold.header.jinja)
    except Refusal as refusal:
        fold.diagnostics.update((d, d) for d in refusal.diagnostics)
        return None


HANDLERS: Handlers = {
    nodes.Include: _include,
    nodes.Block: _block,
    nodes.Import: _import,
    nodes.FromImport: _import,
}
