"""A usage report as JSON."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from promptc.analysis.usage.model import Latency, Reason, Report, Totals
from promptc.present import report_words as say

_TOTALS = (
    *("requests", "input_tokens", "read_tokens", "write_tokens", "uncached_tokens", "hit_rate"),
    *("spend_usd", "uncached_usd", "saved_usd"),
)


def report_json(report: Report) -> dict[str, Any]:
    def series(periods: Mapping[int, Totals]) -> list[dict[str, Any]]:
        return [{"time": report.start_of(n), **_totals(it)} for n, it in sorted(periods.items())]

    document = {
        "files": report.files,
        "skipped_lines": report.skipped_lines,
        "first": report.first,
        "last": report.last,
        **_totals(report.totals),
        "missed_requests": report.missed_requests,
        "lost_usd": report.lost_usd,
        "unpriced_models": report.unpriced_models,
        "fail_under": report.fail_under,
        "failed": report.failed,
        "latency": _latency(report.hit_latency, report.miss_latency),
        "causes": [it._asdict() for it in report.causes],
        "misses": [_explained(it._asdict()) for it in report.misses],
        "drops": [_explained(it._asdict()) for it in report.drops],
        "deploys": [it._asdict() for it in report.deploys],
        "comparisons": [
            {
                "prompt": trial.prompt,
                "during": trial.during,
                "versions": [
                    {
                        "version": side.version,
                        "label": side.label or None,
                        **_totals(side.totals),
                        "usd_per_1000_requests": side.totals.usd_per_1000_requests,
                        "median_seconds": side.median_seconds,
                    }
                    for side in trial.sides
                ],
            }
            for trial in report.trials
        ],
        "ttls": [{**it._asdict(), "advice": say.ttl_advice(it)} for it in report.ttls],
        "period_seconds": int(report.period.total_seconds()),
        "prompts": [
            {
                **{
                    key: getattr(it, key)
                    for key in ("ref", "prompt", "version", "labels", "models")
                },
                **_totals(it.totals),
                "missed_requests": it.misses,
                "latency": _latency(it.hit_latency, it.miss_latency),
                "series": series(it.periods),
            }
            for it in report.versions
        ],
        "series": series(report.periods),
    }
    return {key: _plain(value) for key, value in document.items()}


def _totals(totals: Totals) -> dict[str, Any]:
    return {key: getattr(totals, key) for key in _TOTALS}


def _latency(hits: Latency | None, misses: Latency | None) -> dict[str, Any]:
    return {"hits": hits and hits._asdict(), "misses": misses and misses._asdict()}


def _explained(fields: dict[str, Any]) -> dict[str, Any]:
    reason: Reason = fields.pop("reason")
    return {
        "cause": reason.cause,
        "ref": reason.ref,
        "prompt": reason.prompt,
        "detail": say.detail(reason),
        "lifetime": reason.lifetime or None,
        "inputs": [name for name in reason.inputs.split(",") if name],
        "build": reason.build or None,
        "provider_reason": reason.provider_reason or None,
        **fields,
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return round(value, 9) if isinstance(value, float) else value
