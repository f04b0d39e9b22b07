"""The causes that lie in a prompt's tools and its output schema."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from promptc.analysis.diff.lines import changed_words
from promptc.analysis.diff.model import Cause, first_level
from promptc.analysis.diff.places import Places
from promptc.analysis.diff.wording import change, describe
from promptc.artifact.model import Artifact
from promptc.providers.models import CacheRules, level_lost
from promptc.providers.prefix import compact_json
from promptc.providers.tools import Tool, tool_level, tool_name


class _Difference(NamedTuple):
    detail: str
    # What to look for in the file, to find its line.
    words: str = ""
    old: str = ""
    new: str = ""


def tool_causes(old: Artifact, new: Artifact, rules: CacheRules, places: Places) -> Iterator[Cause]:
    before, after = ({tool_name(tool): tool for tool in side.tools} for side in (old, new))
    gone = {name: tool for name, tool in before.items() if name not in after}
    for name, tool in after.items():
        former = name if name in before else _former_name(tool, gone)
        if former is None:
            yield Cause("tool", f"tool `{name}` added", places.tool(name), tool_level(rules, tool))
            continue
        burns = first_level(tool_level(rules, side) for side in (before[former], tool))
        if gone.pop(former, None):
            yield Cause("tool", f"tool `{former}` renamed to `{name}`", places.tool(name), burns)
        for found in _differences({**before[former], "name": name}, {**tool, "name": name}, ()):
            span = places.tool(name, found.words)
            yield Cause("tool", f"tool `{name}`: {found.detail}", span, burns, found.old, found.new)
    for name, tool in gone.items():
        yield Cause("tool", f"tool `{name}` removed", places.tool(name), tool_level(rules, tool))


def schema_causes(
    old: Artifact, new: Artifact, rules: CacheRules, places: Places
) -> Iterator[Cause]:
    burns = level_lost(rules, "output_schema")
    if (old.output_schema is None) != (new.output_schema is None):
        verb = "added" if old.output_schema is None else "removed"
        yield Cause("schema", f"output schema {verb}", places.setting("output_schema"), burns)
        return
    for detail, words, before, after in _differences(old.output_schema, new.output_schema, ()):
        span = places.schema(words)
        yield Cause("schema", f"output schema: {detail}", span, burns, before, after)


def _former_name(tool: Tool, gone: Mapping[str, Tool]) -> str | None:
    """The tool that is gone and had the same description, or else the same arguments."""
    alike = {
        name: (
            "description" in tool and tool["description"] == other.get("description"),
            tool.get("input_schema", {}).get("properties", {}) != {}
            and tool["input_schema"] == other.get("input_schema"),
        )
        for name, other in gone.items()
    }
    best = max(alike, key=alike.__getitem__, default=None)
    return best if best and any(alike[best]) else None


def _differences(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[_Difference]:
    # As text, since order counts, and 1 is not true.
    if compact_json(old) == compact_json(new):
        return
    name = _name(path)
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        noun = "property " if path[-1:] == ("properties",) else ""
        for key in {**new, **old}:
            if key in old and key in new:
                yield from _differences(old[key], new[key], (*path, key))
            else:
                verb = "added" if key in new else "removed"
                words = key if key in new else name.rpartition(".")[2]
                yield _Difference(f"{noun}`{_name((*path, key))}` {verb}", words)
        order = zip((key for key in old if key in new), (k for k in new if k in old), strict=True)
        moved = [now for was, now in order if was != now]
        if len(moved) == 2 and noun:
            detail = f"two schema properties swapped, `{moved[1]}` and `{moved[0]}`"
            yield _Difference(detail, moved[0])
        elif moved:
            yield _Difference("schema properties reordered" if noun else f"`{name}` reordered")
    elif isinstance(old, str) and isinstance(new, str) and path[-1] == "description":
        owner = f" of `{_name(path[:-1])}`" if _name(path[:-1]) else ""
        words = new[changed_words(old, new).new].strip() or new
        yield _Difference(f"description{owner} reworded, {describe(old, new)}", words, old, new)
    else:
        yield _Difference(change(f"`{name}`", old, new), path[-1])


def _name(path: tuple[str, ...]) -> str:
    """A path as its author thinks of it: order.id, not input_schema.properties.order..."""
    return ".".join(key for key in path if key not in ("input_schema", "properties"))
