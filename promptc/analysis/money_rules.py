"""Adds to a prompt's diagnostics those that need prices, which the compiler does not know.

A build with nothing to compile imports this, so the forecast is imported only when it is used.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from promptc.analysis.arrivals import ASSUMED, declares_turns, declares_volume
from promptc.diagnostics.model import Diagnostic, warning
from promptc.providers.models import rules_for

if TYPE_CHECKING:
    from promptc.analysis.prices import PriceOverrides
    from promptc.compiler.header import Header
    from promptc.compiler.pipeline import Compiled
    from promptc.compiler.settings import Settings


def with_money(compiled: "Compiled", settings: "Settings") -> list[Diagnostic]:
    """The diagnostics as they are, unless traffic is declared and the model's price is known."""
    header = compiled.header
    if not (header and declares_volume(header.traffic)):
        return list(compiled.diagnostics)
    found = [
        _priced(it, header, settings.prices) if it.rule == "stranded-text" else it
        for it in compiled.diagnostics
    ]
    if "cache-loses-money" not in header.allow:
        found += _losing_markers(compiled, header, settings.prices)
    return found


def _priced(stranded: Diagnostic, header: "Header", prices: "PriceOverrides") -> Diagnostic:
    from promptc.analysis.cost import stranded_usd_per_day

    if not (stranded.tokens and stranded.lifetime):
        return stranded
    rules = rules_for(header.model, header.model_rules)
    usd = stranded_usd_per_day(rules, stranded.tokens, stranded.lifetime, header.traffic, prices)
    if usd is None or usd < 0.005:
        return stranded
    message = f"{stranded.message}, which costs about ${usd:,.2f} a day"
    if stranded.lifetime == "session" and not declares_turns(header.traffic):
        message += f" if a session has {ASSUMED.turns_per_conversation} requests"
    if stranded.lifetime == "tenant" and not header.traffic.tenants:
        message += f" if there are {ASSUMED.tenants} tenants"
    return replace(stranded, message=message)


def _losing_markers(
    compiled: "Compiled", header: "Header", prices: "PriceOverrides"
) -> list[Diagnostic]:
    from promptc.analysis.cost import losing_markers
    from promptc.analysis.shape import shape_of

    if not (compiled.artifact and compiled.entry):
        return []
    shape = shape_of(compiled.artifact, compiled.entry, header.traffic)
    loss = losing_markers(shape, header.traffic, prices)
    if not loss:
        return []
    fault = "costs more than it saves"
    if loss.displaced:
        fault = f"leaves no marker for the {' and '.join(loss.displaced)} text"
    message = (
        f"at the declared traffic, marking the {' and '.join(loss.lifetimes)} text {fault},"
        f" and wastes {loss.share:.0%} of the input bill"
    )
    changes = ", ".join(f'{name} = "{ttl}"' for name, ttl in loss.changes.items())
    span = header.span("cache", loss.lifetimes[0])
    if span == header.span():
        span = header.span("traffic")
    return [warning("cache-loses-money", span, message, f"under [cache], set {changes}")]
