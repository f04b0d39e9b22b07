"""What a warm-up sent, or would send."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from promptc.analysis.warming import Warming
from promptc.present.lines import Line, Styled, table
from promptc.present.words import count, estimate, short_hash, variant
from promptc.providers.media import to_base64
from promptc.providers.models import CacheRules

_BILLED = {"written": "write_tokens", "read": "read_tokens", "uncached": "uncached_tokens"}


def warming_json(warming: Warming, dry_run: bool) -> dict[str, Any]:
    entry = {key: getattr(warming, key) for key in ("choices", "prefix_hash", "estimated_tokens")}
    if dry_run:
        return {**entry, "arguments": json.loads(json.dumps(warming.arguments, default=to_base64))}
    return entry | {key: getattr(warming.usage, key, None) for key in _BILLED.values()}


def warming_lines(requests: Sequence[Warming], dry_run: bool) -> list[Line]:
    billed = {} if dry_run else _BILLED
    rows: list[Line] = [[Styled(word, "quiet") for word in ("variant", "hash", "prefix", *billed)]]
    rows += [
        [
            variant(it.choices) or "-",
            short_hash(it.prefix_hash),
            estimate(it.estimated_tokens),
            *(f"{getattr(it.usage, key):,}" if it.usage else "unknown" for key in billed.values()),
        ]
        for it in requests
    ]
    return [*table(rows, right={2, 3, 4, 5}), []] if requests else []


def outcome_line(ref: str, model: str, sent: int, planned: int, dry_run: bool) -> Line:
    requests = count(planned, "request")
    if dry_run:
        return [f"Would send {requests} for {ref} to {model}."]
    share = requests if sent == planned else f"{sent:,} of {requests}"
    return [
        Styled("Sent", "good" if sent == planned else "error"),
        f" {share} for {ref} to {model}.",
    ]


def concerns(
    requests: Sequence[Warming], needs: Sequence[str], rules: CacheRules, dry_run: bool
) -> Iterator[str]:
    if needs:
        options = " ".join(f"--set {name}=VALUE" for name in needs)
        yield f"a later breakpoint stays cold; to reach it, add {options}"
    cached = [bool(it.usage and (it.usage.read_tokens or it.usage.write_tokens)) for it in requests]
    doubtful = [it for it, is_cached in zip(requests, cached, strict=True) if not is_cached]
    if not dry_run and any(it.usage is None for it in doubtful):
        yield "a reply holds no usage, so whether it was cached is unknown"
    elif any(it.estimated_tokens < rules.minimum_tokens for it in doubtful):
        yield f"a prefix seems too short: {rules.model} caches from {rules.minimum_tokens:,} tokens"
    elif doubtful and not dry_run:
        yield (
            "a reply shows nothing written or read; a gateway may be dropping the markers"
            if rules.marker_limit
            else f"{rules.model} reports no writes; run this again, and it should show reads"
        )
