"""The causes that lie in a prompt's model, parameters and breakpoints."""

from collections import Counter
from collections.abc import Iterator

from promptc.analysis.diff.model import Cause, first_level
from promptc.analysis.diff.places import Places
from promptc.analysis.diff.wording import change
from promptc.artifact.model import Artifact
from promptc.providers.models import CacheRules, cache_settings, level_lost, rules_for
from promptc.providers.prefix import compact_json


def setting_causes(
    old: Artifact, new: Artifact, rules: CacheRules, places: Places
) -> Iterator[Cause]:
    if old.model != new.model:
        burns = level_lost(rules, "model") if rules_for(old.model).model != rules.model else None
        yield Cause("model", change("model", old.model, new.model), places.setting("model"), burns)
    for api in sorted({*old.params, *new.params}):
        before, after = old.params.get(api, {}), new.params.get(api, {})
        for key in sorted({*before, *after}):
            was, now = before.get(key), after.get(key)
            if compact_json(was) != compact_json(now):
                felt = (cache_settings(rules, {key: value}) for value in (was, now))
                burns = _level(rules, *felt) if api in rules.apis else None
                span = places.setting("params", api, key)
                yield Cause("setting", change(f"`{key}`", was, now), span, burns)
    if (had := _has_images(old)) != _has_images(new) and (burns := level_lost(rules, "images")):
        detail = f"requests {'no longer' if had else 'may now'} hold images"
        yield Cause("setting", detail, places.setting("inputs"), burns)
    if old.max_tokens != new.max_tokens:
        detail = change("`max_tokens`", old.max_tokens, new.max_tokens)
        yield Cause("setting", detail, places.setting("max_tokens"))
    if old.undefined != new.undefined:
        detail = change("`undefined`", old.undefined, new.undefined)
        yield Cause("setting", detail, places.setting("jinja", "undefined"))
    if old.model_rules != new.model_rules:
        yield Cause("setting", "the rules in `[models]` changed", places.setting("models"))
    if old.description != new.description:
        yield Cause("setting", "description changed", places.setting("description"))


def _has_images(artifact: Artifact) -> bool:
    return any(given.type == "image" for given in artifact.inputs)


def _level(rules: CacheRules, old: dict[str, object], new: dict[str, object]) -> str | None:
    paths = (path for path in {*old, *new} if old.get(path) != new.get(path))
    return first_level(level_lost(rules, path) for path in paths)


def breakpoint_causes(old: Artifact, new: Artifact, places: Places) -> Iterator[Cause]:
    """What the author asked of the cache. Other breakpoints come and go with the text."""
    requested = Counter(point.reason for point in new.breakpoints)
    requested.subtract(point.reason for point in old.breakpoints)
    if requested["requested"]:
        verb = "added" if requested["requested"] > 0 else "removed"
        yield Cause("breakpoint", f"`{{% cache %}}` {verb}", places.cache_tag(new))
    before, after = _ttls(old), _ttls(new)
    for name in {**before, **after}:
        was, now = before.get(name), after.get(name)
        if was != now and ((was and now) or (places.is_off(name) and was)):
            detail = change(f"TTL for `{name}`", was, now or "off")
            yield Cause("breakpoint", detail, places.setting("cache", name))


def _ttls(artifact: Artifact) -> dict[str, str]:
    ttls = {point.lifetime: point.ttl for point in artifact.breakpoints}
    return ttls if artifact.history is None else {**ttls, "history": artifact.history_ttl}
