"""Copies values into plain dicts and lists that share nothing changeable with the original."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

_SCALARS = frozenset((str, int, float, bool, bytes, type(None)))
# What an SDK's helpers add to a reply, and no API takes back.
_PARSED = ("parsed", "parsed_output", "parsed_arguments")


def fields(value: Any) -> Mapping[str, Any]:
    """What a dict or an SDK's object holds, uncopied; nothing, for any other value."""
    if isinstance(value, dict):
        return value
    own: dict[str, Any] = getattr(value, "__dict__", {})
    if extra := getattr(value, "__pydantic_extra__", None):
        return {**own, **extra}
    return value if isinstance(value, Mapping) else own


def _from_sdk(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, list | tuple):
        return plain(list(value))
    if isinstance(value, Mapping):
        return plain(dict(value))
    if isinstance(value, type) or not hasattr(value, "model_dump"):
        return value
    # An SDK spells a field that is a Python keyword with a trailing underscore.
    held = ((name.removesuffix("_"), item) for name, item in fields(value).items())
    return {name: plain(item) for name, item in held if item is not None and name not in _PARSED}


def plain(value: Any, convert: Callable[[Any], Any] = _from_sdk) -> Any:
    """A deep copy of dicts and lists. `convert` takes the rest; by default, for SDK objects."""
    kind = type(value)
    if kind is dict:
        copy = value.copy()
        for key in value:
            if type(value[key]) not in _SCALARS:
                copy[key] = plain(value[key], convert)
        return copy
    if kind is list:
        return [item if type(item) in _SCALARS else plain(item, convert) for item in value]
    return value if kind in _SCALARS else convert(value)


def copier(value: dict[str, Any] | list[Any]) -> Callable[[], Any]:
    """A function that gives deep copies of `value`, which is walked once and must not change."""
    containers: list[Any] = [value]
    links = []
    for parent, container in enumerate(containers):
        for key, item in container.items() if type(container) is dict else enumerate(container):
            if type(item) in (dict, list):
                links.append((parent, key, len(containers)))
                containers.append(item)

    def copy() -> Any:
        copies = [container.copy() for container in containers]
        for parent, key, child in links:
            copies[parent][key] = copies[child]
        return copies[0]

    return copy
