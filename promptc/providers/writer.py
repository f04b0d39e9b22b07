"""Writes a laid-out prompt and its history as one API's keyword arguments, with its markers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from promptc.artifact.layout import Message, Place
from promptc.artifact.model import AFTER_TOOLS, OFF, Artifact
from promptc.errors import InputError, RenderError
from promptc.providers.api import TOOLS, Draft, Item, Layout, pick
from promptc.providers.faults import forced_tool, rejections
from promptc.providers.history import Past, adopt_history, check_calls
from promptc.providers.markers import Marker, choose_markers, planned, purpose_of
from promptc.providers.models import cache_settings
from promptc.providers.plain import copier, plain
from promptc.providers.prefix import is_blank
from promptc.providers.registry import api_for, request_rules
from promptc.providers.tools import tool_faults


class Writer:
    """Writes one prompt's requests for one API and model. Each result is the caller's own."""

    def __init__(self, artifact: Artifact, api: str, model: str | None = None) -> None:
        self.artifact = artifact
        try:
            self.rules = request_rules(artifact, api, model)
            for _, fault in tool_faults(artifact.tools, self.rules):
                raise RenderError(fault)
            self.api = api_for(api, self.rules)
            self._arguments = plain(self.api.arguments(artifact))
            self._add_params(self._arguments, artifact.params.get(api, {}))
        except RenderError as error:
            raise RenderError(f"{artifact.ref}: {error}") from None
        self._plan = planned(artifact, self.api.rules)
        self._end_ttl = (
            None if artifact.history_ttl == OFF else self.api.rules.ttl(artifact.history_ttl)
        )
        self._tools = copier(plain(self.api.tools(artifact.tools)))

    def write(
        self, layout: Layout, past: Past | None, overrides: Mapping[str, Any]
    ) -> "tuple[Item, Sent]":
        try:
            return self._write(layout, past, overrides)
        except (InputError, RenderError) as error:
            raise type(error)(f"{self.artifact.ref}: {error}") from None
        except (AttributeError, TypeError) as error:
            if not overrides:
                raise
            fault = f"a keyword among {', '.join(overrides)} is not in the form of {self.api.name}"
            raise InputError(f"{self.artifact.ref}: {fault}") from error

    def _write(
        self, layout: Layout, past: Past | None, overrides: Mapping[str, Any]
    ) -> "tuple[Item, Sent]":
        api, draft = self.api, Draft()
        arguments = plain(self._arguments)
        if overrides:
            self._add_params(arguments, overrides)
        if "tools" in arguments:
            api.adopt_tools(arguments.pop("tools"), draft)
        else:
            draft.tools = self._tools()
            forced = forced_tool(arguments)
            if forced and all(tool.get("name") != forced for tool in self.artifact.tools):
                raise RenderError(f"the tool choice is {forced!r}, and it has no such tool")

        messages = api.select(layout, arguments)
        indexes = [self._add(message, draft) for message in messages[: layout.split]]
        start = len(draft.items)
        answered = adopt_history(api, past, draft) if past else None
        turns = range(start, len(draft.items))
        indexes += [self._add(message, draft) for message in messages[layout.split :]]
        if (draft.calls or draft.answers) and "previous_response_id" not in arguments:
            check_calls(draft)

        own = self._own_markers(layout.places, indexes, draft)
        end_ttl = self._end_ttl if past else None
        automatic = api.automatic_ttl(arguments, end_ttl)
        candidates = [*filter(None, own), *(m for m in draft.found if self._fits(m, draft))]
        ttl = automatic or end_ttl
        if ttl and (end := self._last_markable(draft, len(draft.items) - 1)):
            candidates.append(Marker(end, ttl, "end"))
            if past and end_ttl:
                for purpose, place in self._earlier_ends(draft, past, turns, answered, end):
                    candidates.append(Marker(place, end_ttl, purpose))
        chosen = choose_markers(candidates, api.rules.marker_limit)
        for marker in reversed(chosen):
            if not (automatic and marker.purpose == "end"):
                api.mark(draft, marker.place, marker.ttl)
        api.finish(arguments, draft, end_ttl)
        # Content given by keyword is the application's last word, and replaces the prompt's.
        arguments |= {
            k: plain(overrides[k]) for k in ("system", "messages", "input") if overrides.get(k)
        }
        ttls = {marker.place: marker.ttl for marker in chosen}
        return arguments, Sent(
            self, overrides, tuple(m and ttls.get(m.place) for m in own), end_ttl
        )

    def as_overridden(self, overrides: Mapping[str, Any]) -> Artifact:
        """The artifact that would make the same prefix with no keywords."""
        artifact, api = self.artifact, self.api.name
        params = self.api.place_params(plain(dict(artifact.params.get(api, {}))))
        self._add_params(params, overrides)
        if "tools" in params:
            artifact = artifact._replace(tools=({"input_schema": params.pop("tools")},))
        return artifact._replace(params={**artifact.params, api: params})

    def _add_params(self, arguments: Item, params: Mapping[str, Any]) -> None:
        """None takes an argument out."""
        for key, value in self.api.place_params(plain(dict(params))).items():
            if value is None:
                arguments.pop(key, None)
            elif key in self.api.containers and key in arguments and isinstance(value, dict):
                arguments[key] |= value
            else:
                arguments[key] = value
        for _, fault in rejections(self.api.name, arguments, self.rules) if params else ():
            raise RenderError(fault)

    def _add(self, message: Message | None, draft: Draft) -> int:
        """Adds one of the prompt's own messages, and gives the index of the last item."""
        if message is not None:
            role, blocks = message
            if role != "user" and not all(isinstance(block, str) for block in blocks):
                raise RenderError(f"an image or a document cannot stand in a {role} message")
            if not is_blank(blocks):
                draft.items.append(self.api.message(role, blocks))
                draft.systems += role == "system"
            elif role != "system":
                raise RenderError(f"its {role} message is blank, which providers reject")
        return len(draft.items) - 1

    def _own_markers(
        self, places: Sequence[Place | None], indexes: list[int], draft: Draft
    ) -> list[Marker | None]:
        markers: list[Marker | None] = []
        for (breakpoint, ttl), place in zip(self._plan, places, strict=False):
            if ttl is None:
                place = None
            elif breakpoint.segment == AFTER_TOOLS:
                place = self._last_tool(draft)
            elif place:
                place = self._last_markable(draft, indexes[place[0]], place[1])
            markers.append(Marker(place, ttl, purpose_of(breakpoint)) if place and ttl else None)
        return markers

    def _last_tool(self, draft: Draft) -> Place | None:
        indexes = reversed(range(len(draft.tools)))
        return next(((TOOLS, i) for i in indexes if not draft.tools[i].get("defer_loading")), None)

    def _fits(self, marker: Marker, draft: Draft) -> bool:
        index, position = marker.place
        if index == TOOLS:
            return (
                bool(marker.ttl)
                and self.rules.marks_tools
                and not draft.tools[position].get("defer_loading")
            )
        return bool(marker.ttl) and self.api.can_mark(draft.items[index], position)

    def _last_markable(self, draft: Draft, index: int, position: int | None = None) -> Place | None:
        """That part of that item, by default its last, or the nearest markable one before it."""
        for at in range(index, -1, -1):
            width = self.api.width(draft.items[at])
            limit = width if at < index or position is None else min(width, position + 1)
            for part in reversed(range(limit)):
                if self.api.can_mark(draft.items[at], part):
                    return at, part
        return None

    def _earlier_ends(
        self, draft: Draft, past: Past, turns: range, answered: int | None, end: Place
    ) -> Iterator[tuple[str, Place]]:
        """The places in the history, whose items are `turns`, that need a marker of their own."""
        api, items = self.api, draft.items
        if answered is None:
            # The last request ended just ahead of the last reply.
            answered = turns.stop - 1
            for in_reply in (False, True):
                while answered in turns and api.is_reply(items[answered]) == in_reply:
                    answered -= 1
        if answered in turns and (place := self._last_markable(draft, answered)):
            distance = sum(map(api.width, items[place[0] : end[0]])) + end[1] - place[1]
            if distance >= api.rules.look_back:
                yield "previous", place
        if (
            past.wrapped
            and (place := self._last_markable(draft, turns.stop - 1))
            and place[0] in turns
        ):
            yield "history", place


class Sent(NamedTuple):
    """How a request went out."""

    writer: Writer
    overrides: Mapping[str, Any]
    # For each breakpoint, and then for the end: the TTL of its marker, or None.
    ttls: tuple[str | None, ...]
    end_ttl: str | None

    def cache_keywords(self) -> dict[str, str]:
        """Those of the keywords that the cache depends on, each with its value as text."""
        if not self.overrides:
            return {}
        settings = cache_settings(self.writer.rules, self.overrides) | pick(self.overrides, "tools")
        return {name: repr(value) for name, value in settings.items()}
