"""Folds the tags that bring in other files: `include`, `import`, `extends` and `block`."""

from collections.abc import Callable
from functools import partial

from jinja2 import nodes

from promptc.compiler.fold.branching import Fork
from promptc.compiler.fold.folding import Folding, Handlers
from promptc.compiler.fold.frames import Context, Frame
from promptc.compiler.fold.outcomes import Outcomes, Unknown
from promptc.compiler.fold.routines import Block, call, own_blocks
from promptc.compiler.fold.state import OWNERSHIP
from promptc.compiler.fold.values import FAILED, GLOBALS, Dynamic, Members, Value, or_else
from promptc.compiler.header import has_header
from promptc.compiler.limits import MAX_BRANCHES
from promptc.compiler.parse.template import Template
from promptc.compiler.residual import silenced, statements_in
from promptc.diagnostics.model import Refusal, Span, error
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
        context = _context_for(fold, frame, node.with_context)
        if not any(callee is template for callee, _, _ in fold.calls):
            render(fold, template, context, span)
            return

        # A file that includes itself is a macro, whose parameters are the names set so far.
        def enter(fold: Folding, given: dict[str, Value]) -> None:
            render(fold, template, Context({**context.given, **given}, context.assigned), span)

        changed = (
            n for n, value in context.given.items() if value is not fold.given.get(n, MISSING)
        )
        given = {name: fold.read(name, context.given[name]) for name in sorted(changed)}
        call(fold, node, template, template.file.path, given, enter, span)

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
        context = _context_for(fold, frame, True)
        context.blocks = dict(frame.context.blocks)
    Block(context, node.name).write(fold, [], {}, span)


def _context_for(fold: Folding, frame: Frame, with_context: bool) -> Context:
    stored = frame.stored_names()
    assigned = frame.context.assigned | stored
    if not with_context:
        return Context(GLOBALS, assigned)
    given = dict(frame.context.given)
    given.update((name, frame.context.resolve(name)) for name in frame.context.variables)
    fold.budget.steps -= len(given) // 16
    for name in stored:
        given[name] = or_else(frame.lookup(name), given.get(name, MISSING))
    return Context(given, assigned)


def _import(fold: Folding, node: nodes.Import | nodes.FromImport, frame: Frame) -> None:
    span = frame.span(node.template)
    # Each new name, and the member that it takes; None takes the whole file.
    wanted: dict[str, str | None] = {}
    for entry in [(None, node.target)] if isinstance(node, nodes.Import) else node.names:
        member, name = entry if isinstance(entry, tuple) else (entry, entry)
        wanted[name] = member

    def bind(template: Template | None) -> None:
        module = template and _module(fold, template, frame, node.with_context, span)
        for name, member in wanted.items():
            found = fold.read(member, module.find(member)) if module and member else module
            frame.assign(name, FAILED if module is None else found, exported=False)

    if not _for_each_file(fold, fold.evaluate(node.template, frame), span, frame, bind):
        bind(None)
        if not fold.diagnostics:
            message = "no values of the inputs reach this import"
            fold.report("unsupported", span, message, "move it to the top of its file")


def _module(
    fold: Folding, template: Template, frame: Frame, with_context: bool, span: Span
) -> Members:
    if with_context:
        return _run_module(fold, template, _context_for(fold, frame, True), span)
    # Jinja2 runs such a file once, wherever and however often it is imported.
    if template not in fold.modules:
        with fold.uncertain(region=fold.root_region), fold.aside() as left:
            module = _run_module(fold, template, _context_for(fold, frame, False), span)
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
    fold.body += silenced(body)
    return Members(exported)


def _for_each_file(
    fold: Folding,
    name: Value,
    at: Span,
    frame: Frame,
    write: Callable[[Template], None],
    optional: bool = False,
) -> bool:
    """Writes the file of that name, or a branch for each that inputs can name. True if all load."""
    loaded = []

    def write_named(known: Value) -> None:
        loaded.append(template := _load(fold, known, at, optional))
        if template:
            write(template)

    names = _possible_names(fold, name, at) if isinstance(name, Dynamic) else [name]
    if len(names) == 1:
        write_named(names[0])
    elif names:
        chosen = fold.variable()
        fold.definitions[chosen[1]] = name.node
        fold.emit(at, "set", chosen, name.node)
        with Fork(fold, frame, at) as fork:
            for known in names[:-1]:
                fork.when(["==", chosen, fold.code(known, at)], partial(write_named, known))
            fork.otherwise(partial(write_named, names[-1]))
    return bool(loaded) and all(loaded)


def _possible_names(fold: Folding, name: Dynamic, at: Span) -> list[Value]:
    if name is FAILED:
        return []
    header = fold.header
    outcomes = Outcomes(header.inputs, fold.definitions, fold.operations, header.jinja.filters)
    try:
        names = outcomes.of(name.node, fold.assumptions)
        if len(names) > MAX_BRANCHES:
            raise Unknown
        # So that the order of an input's choices changes no program.
        return sorted(names, key=repr)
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
        if has_header(file):
            message = f"{file.path} has a +++ header, which would be sent to the model as text"
            repair = "keep shared text in a partial without one, and declare its inputs here"
            raise Refusal(error("unsupported", at, message, repair))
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
