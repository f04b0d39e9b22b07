"""Folds a prompt, again and again until a pass finds nothing more to defer."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from promptc.compiler.fold import calls, composition, expressions, loops, statements
from promptc.compiler.fold.budget import Budget
from promptc.compiler.fold.folding import Folding
from promptc.compiler.fold.frames import Context
from promptc.compiler.fold.outcomes import Outcomes
from promptc.compiler.fold.state import OWNERSHIP, Watch
from promptc.compiler.header import Header
from promptc.compiler.limits import exceeded
from promptc.compiler.parse.template import Template
from promptc.compiler.sources import SourceFiles
from promptc.diagnostics.model import Diagnostic, Refusal, Span
from promptc.program.nodes import Body
from promptc.program.state import NEW_WATCHER

_HANDLERS = {
    kind: handler
    for module in (calls, composition, expressions, loops, statements)
    for kind, handler in module.HANDLERS.items()
}


class Folded(NamedTuple):
    body: Body
    has_roles: bool
    outcomes: Outcomes
    diagnostics: list[Diagnostic]


def fold_prompt(header: Header, files: SourceFiles) -> Folded:
    """Raises Refusal where folding cannot go on."""
    template = Template(header.file, header.body_offset, header.jinja)
    start = Span(header.file, header.body_offset)
    budget = Budget(header.constants)
    deferred: set[Hashable] = {OWNERSHIP} if template.mutates else set()
    while True:
        known = len(deferred)
        fold = Folding(header, files, _HANDLERS, budget, deferred)
        watching = NEW_WATCHER.set(partial(Watch, fold))
        try:
            composition.render(fold, template, Context(fold.given, frozenset(fold.given)), start)
        except Refusal as refusal:
            if len(deferred) == known:
                raise Refusal(*fold.diagnostics.values(), *refusal.diagnostics) from None
        except RecursionError:
            raise exceeded(start, "calls and tags nest too deeply", "flatten them") from None
        finally:
            NEW_WATCHER.reset(watching)
        if len(deferred) == known:
            filters = header.jinja.filters
            outcomes = Outcomes(header.inputs, fold.definitions, fold.operations, filters)
            return Folded(fold.body, fold.has_roles, outcomes, list(fold.diagnostics.values()))
