"""Assertions about the prompt cache, for an application's own tests.

A request is a promptc Request, or the body or keyword arguments of any supported API. A failure
is an AssertionError with the explanation that `promptc audit` would give.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from promptc.analysis.audit.auditor import Auditor
from promptc.analysis.audit.bodies import Bodies
from promptc.analysis.audit.difference import difference, parting
from promptc.analysis.audit.log import read_record
from promptc.analysis.audit.model import CAUSES, Fault, Place
from promptc.analysis.audit.sent import Sent
from promptc.providers.plain import plain
from promptc.runtime.prompt import Prompt
from promptc.runtime.request import Request

__all__ = ["assert_extends", "assert_no_misses", "assert_stable_prefix"]

AnyRequest = Request | Mapping[str, Any]
# What the SDKs take for an argument that is not to be sent.
_LEFT_OUT = ("Omit", "NotGiven")


def assert_stable_prefix(
    prompt: Prompt | Callable[..., AnyRequest],
    inputs: Iterable[Mapping[str, Any]],
    *,
    api: str | None = None,
    tokens: int | None = None,
) -> None:
    """Fails unless each set of inputs gives the same prefix.

    `prompt` is a Prompt, or a function that takes the inputs as keywords and gives a request. The
    prefix is all up to the last marker that is not on the final block or, with no such marker, all
    ahead of the last turn. With `tokens`, it is instead about so many tokens from the start.
    """
    __tracebackhide__ = True
    render = prompt.render if isinstance(prompt, Prompt) else prompt
    bodies = Bodies()
    requests = [bodies.whole(_body(render(**values), api)) for values in inputs]
    if len(requests) < 2:
        raise ValueError("give at least two sets of inputs to compare")
    first = requests[0]
    if not (tokens or _prefix_stop(first)):
        raise ValueError(
            "the request has nothing ahead of its last turn; say how much with tokens="
        )
    for number, sent in enumerate(requests[1:], 1):
        found = difference(first, sent, continues=False)
        kept = sent.tokens(parting(first, sent))
        if found and sent.automatic:
            kept += sent.tokens_in(found.block, found.chars)
        if tokens:
            stable = kept >= tokens
        else:
            stable = parting(first, sent) >= max(_prefix_stop(first), _prefix_stop(sent))
        if not stable:
            claim = f"inputs[0] and inputs[{number}] share a prefix of only about {kept:,} tokens"
            raise AssertionError(_explained(claim, found.fault) if found else claim)


def assert_extends(earlier: AnyRequest, later: AnyRequest, *, api: str | None = None) -> None:
    """Fails unless `later` begins with all of `earlier`, under the same settings.

    Markers may move, and the two may be equal.
    """
    __tracebackhide__ = True
    bodies = Bodies()
    old, new = (bodies.whole(_body(request, api)) for request in (earlier, later))
    if parting(old, new) >= old.end:
        return
    if found := difference(old, new, continues=True):
        fault = found.fault
    else:
        path = old.blocks[len(new.blocks)].path
        fault = Fault("history-rewritten", path, "the later request ends ahead of this block")
    raise AssertionError(_explained("the later request does not extend the earlier one", fault))


def assert_no_misses(requests: Iterable[AnyRequest], *, api: str | None = None) -> None:
    """Fails if `promptc audit` finds anything in these requests, bare or wrapped as in a log."""
    __tracebackhide__ = True
    auditor = Auditor()
    for index, request in enumerate(requests):
        auditor.add(read_record(Place("requests", index), _body(request, api), auditor.bodies))
    audit = auditor.result()
    if audit.requests < 2:
        raise ValueError("give at least two requests to compare")
    failures = [f"requests[{at.line}] would be rejected: {reason}" for at, reason in audit.rejected]
    for worst, misses, *_ in audit.groups:
        claim = (
            f"requests[{worst.place.line}] misses about {worst.lost_tokens:,} tokens that "
            f"requests[{worst.earlier.line}] sent"
        )
        others = f", and {len(misses) - 1} more likewise" if misses[1:] else ""
        failures.append(_explained(claim + others, worst.fault))
    if failures:
        raise AssertionError("\n".join(failures))


def _body(request: AnyRequest, api: str | None) -> Any:
    if isinstance(request, Request):
        return plain(request.to(api))
    if not isinstance(request, Mapping):
        raise TypeError(f"a request is a promptc Request or a dict, not {type(request).__name__}")
    return plain({key: it for key, it in request.items() if type(it).__name__ not in _LEFT_OUT})


def _prefix_stop(sent: Sent) -> int:
    marked = [index + 1 for index in sent.marked if index + 1 < sent.end]
    return max(marked, default=sent.asked)


def _explained(claim: str, fault: Fault) -> str:
    lines = [claim, f"  {fault.cause} at {fault.path}: {fault.detail}"]
    if fault.before != fault.after:
        lines += [f"    - {fault.before!r}", f"    + {fault.after!r}"]
    return "\n".join([*lines, f"  help: {CAUSES[fault.cause]}"])
