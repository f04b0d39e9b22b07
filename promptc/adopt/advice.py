"""Rewords the compiler's repairs for someone who has options to give, and no header to edit."""

import re
from dataclasses import replace

from promptc.adopt.credentials import shows_credential
from promptc.diagnostics.model import Diagnostic

_REWORDINGS = (
    (r'say so with `per` in \[inputs\]|declare it per = "session"', "say so with --per"),
    (r"(list the values that it can have): (\w+) = .*", r"\1: --choices \2=A,B"),
    (r"(?s); \[data\] can also declare.*", ""),
    (r"^(add it; names run from .*/), with forward slashes", r"\1, or from the --root given"),
)


def reworded(diagnostic: Diagnostic) -> Diagnostic:
    """Also drops an excerpt that may show a credential."""
    help, excerpt = diagnostic.help, diagnostic.excerpt
    for pattern, wording in _REWORDINGS:
        help = re.sub(pattern, wording, help)
    return replace(diagnostic, help=help, excerpt="" if shows_credential(excerpt) else excerpt)
