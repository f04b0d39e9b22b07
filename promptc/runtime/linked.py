"""An artifact made ready to run: what all the prompts, requests and conversations of it share."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from promptc.artifact.layout import lay_out
from promptc.artifact.model import AFTER_TOOLS, DEFAULT_TTLS, Artifact, Breakpoint
from promptc.errors import LoadError, RenderError
from promptc.program.executor import link
from promptc.program.faults import BadProgram, Fault
from promptc.program.nodes import Opening, Output, inputs_read, walk
from promptc.providers.api import Layout
from promptc.providers.models import CacheRules, rules_for
from promptc.providers.tools import Tool
from promptc.runtime.inputs import Inputs
from promptc.runtime.stencils import Press

if TYPE_CHECKING:
    from promptc.runtime.recording import Recorder

Filters = Mapping[str, Callable[..., Any]]
Sink = Callable[[Any], object]
Program = Callable[[Mapping[str, Any]], tuple[Output, ...]]

_MOST_PRESSES = 64


class Linked:
    """Safe across threads: at worst, two of them prepare the same thing once each."""

    def __init__(self, artifact: Artifact, filters: Filters, sink: Sink | None) -> None:
        self.artifact = artifact
        # As the build wrote it, without any tools that were found at run time.
        self.built = artifact
        self.filters = filters
        self.sink = sink
        self.inputs = Inputs(artifact)
        self._presses: dict[tuple[str, str | None], Press] = {}
        self._programs: dict[tuple[int, int | None], Program] = {}
        self._reads: dict[tuple[int, int | None], list[str]] = {}

    @cached_property
    def rules(self) -> CacheRules:
        return rules_for(self.artifact.model, self.artifact.model_rules)

    @cached_property
    def request_class(self) -> type:
        """For requests with no history. Stencils replace its methods as they are made."""
        from promptc.runtime.request import Request

        members = {"__slots__": (), "__init__": object.__init__, "_linked": self, "_past": None}
        return type("Request", (Request,), members)

    @cached_property
    def source(self) -> str:
        """The text of the artifact's file."""
        from promptc.artifact.codec import dump_artifact

        return dump_artifact(self.artifact).decode()

    @cached_property
    def recorder(self) -> "Recorder":
        from promptc.runtime.recording import Recorder

        return Recorder(self)

    def with_tools(self, tools: tuple[Tool, ...]) -> "Linked":
        artifact = self.artifact
        breakpoints = artifact.breakpoints
        if tools and not artifact.tools:
            # The tools end where the build's text begins, so they last as long as it does.
            ttl = next((b.ttl for b in breakpoints if b.lifetime == "build"), None)
            if ttl or not any(segment.lifetime == "build" for segment in artifact.segments[:1]):
                first = Breakpoint(AFTER_TOOLS, "build", ttl or DEFAULT_TTLS["build"], "tools")
                breakpoints = (first, *breakpoints)
        linked = Linked(
            artifact._replace(tools=tools, breakpoints=breakpoints), self.filters, self.sink
        )
        linked.built, linked.inputs, linked._programs = self.built, self.inputs, self._programs
        return linked

    def program(self, start: int = 0, stop: int | None = None) -> Program:
        """The function that renders those segments."""
        if (start, stop) not in self._programs:
            artifact = self.artifact
            parts = [segment.content for segment in artifact.segments[start:stop]]
            for name in artifact.filters:
                if name not in self.filters and any(
                    name in node for node in walk([p for p in parts if isinstance(p, list)])
                ):
                    raise LoadError(
                        f"{artifact.ref} uses the filter {name!r}; "
                        f"pass it as load(..., filters={{{name!r}: function}})"
                    )
            filters = {
                name: self.filters[name] for name in artifact.filters if name in self.filters
            }
            try:
                program = link(parts, undefined=artifact.undefined, filters=filters)
            except BadProgram as error:
                raise LoadError(
                    f"{artifact.ref} is damaged ({error}); run `promptc build`"
                ) from None
            self._programs[start, stop] = program
        return self._programs[start, stop]

    def run(
        self, values: Mapping[str, Any], start: int = 0, stop: int | None = None
    ) -> tuple[Output, ...]:
        try:
            return self.program(start, stop)(values)
        except Fault as fault:
            raise self.render_error(fault) from fault.__cause__

    def render_error(self, fault: Fault) -> RenderError:
        reading = f" (reading input {', '.join(map(repr, fault.inputs))})" if fault.inputs else ""
        repair = f"; {fault.help}" if fault.help else ""
        return RenderError(f"{self.artifact.ref}: {fault.message}{reading}{repair}")

    def reads(self, start: int = 0, stop: int | None = None) -> list[str]:
        """The inputs that those segments read."""
        if (start, stop) not in self._reads:
            bodies = [segment.content for segment in self.artifact.segments[start:stop]]
            self._reads[start, stop] = inputs_read([b for b in bodies if isinstance(b, list)])
        return self._reads[start, stop]

    def lay_out(self, outputs: Sequence[Output]) -> Layout:
        """`outputs` are those of all the segments, or of the first few."""
        artifact = self.artifact
        messages, ends = lay_out(artifact.segments, outputs)
        places = [
            None if breakpoint.segment == AFTER_TOOLS else ends[breakpoint.segment]
            for breakpoint in artifact.breakpoints
            if breakpoint.segment < len(outputs)
        ]
        split = len(messages)
        if artifact.history is not None:
            for index in range(artifact.history, len(outputs)):
                output = outputs[index]
                split -= bool(artifact.segments[index].opens)
                split -= 0 if isinstance(output, str) else sum(type(i) is Opening for i in output)
        return Layout(messages, places, split)

    @cached_property
    def message_slices(self) -> list[slice]:
        """The segments of each message, for outputs in which no program opens one of its own."""
        segments = self.artifact.segments
        starts = [index for index, segment in enumerate(segments) if segment.opens]
        return [slice(start, stop) for start, stop in pairwise([*starts, len(segments)])]

    def press(self, api: str, model: str | None = None) -> Press:
        key = (api, None if model is None else repr(model))
        press = self._presses.get(key)
        if press is None:
            if len(self._presses) >= _MOST_PRESSES:
                self._presses.clear()
            press = self._presses[key] = Press(self.artifact, self.lay_out, api, model)
        return press
