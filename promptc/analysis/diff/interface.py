"""The causes that lie in what a prompt asks of its callers."""

from collections.abc import Iterator

from promptc.analysis.diff.model import Cause
from promptc.analysis.diff.places import Places
from promptc.analysis.diff.wording import change, shown
from promptc.artifact.model import Artifact, Input

# Old type -> the new types that take all of its values. So does "any".
_WIDER = {"integer": ("number",)}


def interface_causes(old: Artifact, new: Artifact, places: Places) -> Iterator[Cause]:
    before, after = ({given.name: given for given in side.inputs} for side in (old, new))
    for name in {**after, **before}:
        for breaks, words in _input_changes(before.get(name), after.get(name)):
            kind = "interface" if breaks else "input"
            yield Cause(kind, f"input `{name}` {words}", places.setting("inputs", name))
    for name in new.filters:
        if name not in old.filters:
            detail = f"`load()` now needs the filter `{name}`"
            yield Cause("interface", detail, places.setting("jinja", "filters"))
    if old.history is not None and new.history is None:
        detail = "`{% history %}` removed, so the prompt holds no conversation"
        yield Cause("interface", detail, places.setting("inputs"))


def _input_changes(old: Input | None, new: Input | None) -> Iterator[tuple[bool, str]]:
    """Whether each change makes a call fail that worked before, and the change in words."""
    if old is None or new is None:
        required = new is not None and _is_required(new)
        verb = "is new and required" if required else "added" if new else "removed"
        yield required or new is None, verb
        return
    if old.type != new.type:
        wider = new.type in ("any", *_WIDER.get(old.type, ()))
        yield not wider, f"is now of type `{new.type}`, not `{old.type}`"
    if old.per != new.per:
        yield False, f"is now per {new.per}, not per {old.per}"
    if _is_required(old) != _is_required(new):
        yield _is_required(new), f"is now {'required' if _is_required(new) else 'optional'}"
    elif repr(old.default) != repr(new.default):
        yield False, change("has its default", old.default, new.default)
    if old.choices and new.choices:
        if dropped := [choice for choice in old.choices if choice not in new.choices]:
            yield True, f"no longer takes {', '.join(map(shown, dropped))}"
        if gained := [choice for choice in new.choices if choice not in old.choices]:
            yield False, f"now also takes {', '.join(map(shown, gained))}"
        if not (dropped or gained) and old.choices != new.choices:
            yield False, "lists its choices in another order"
    elif new.choices:
        yield True, f"now takes only {', '.join(map(shown, new.choices))}"
    elif old.choices:
        yield False, "now takes any value"


def _is_required(given: Input) -> bool:
    return not given.optional and given.default is None
