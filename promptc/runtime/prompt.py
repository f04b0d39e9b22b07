"""One version of a prompt, ready to render."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from promptc.artifact.model import Artifact
from promptc.errors import InputError, RenderError
from promptc.program.faults import Fault
from promptc.program.nodes import Output
from promptc.providers.history import Past
from promptc.providers.plain import plain
from promptc.providers.tools import ToolError, read_tools, sort_tools, tool_faults
from promptc.runtime.code import Code
from promptc.runtime.guards import ToolGuard
from promptc.runtime.linked import Filters, Linked, Sink
from promptc.runtime.request import Request, Warmup

if TYPE_CHECKING:
    from promptc.runtime.conversation import Conversation

_MOST_TOOL_LISTS = 32
_SHORTCUT = """
def render(**values):
    try:
        usual = {test}
    except KeyError:
        usual = False
    if not usual:
        return otherwise(**values)
    request = Request()
    request._values = values = {values}
    try:
        request._outputs = program(values)
    except Fault as fault:
        raise linked.render_error(fault) from fault.__cause__
    return request
"""


class Prompt:
    """It never changes, and threads may share it. Inputs are keyword arguments."""

    def __init__(
        self, artifact: Artifact, filters: Filters | None = None, usage: Sink | None = None
    ) -> None:
        self._linked = Linked(artifact, filters or {}, usage)
        self._inputs = self._linked.inputs
        self._tool_guard = ToolGuard(artifact.ref)
        # The text of a list of tools, as it was given -> this artifact with those tools.
        self._with_tools: dict[tuple[Linked, str], Linked] = {}
        self._add_shortcut()

    def __repr__(self) -> str:
        return f"<Prompt {self.ref}>"

    @property
    def artifact(self) -> Artifact:
        return self._linked.artifact

    @property
    def name(self) -> str:
        return self.artifact.name

    @property
    def version(self) -> str:
        return self.artifact.version

    @property
    def ref(self) -> str:
        return self.artifact.ref

    def render(self, /, **inputs: Any) -> Request:
        """A request. Where the prompt has {% history %}, `history=` takes the earlier messages."""
        history = inputs.pop("history", None) if self.artifact.history is not None else None
        values = self._inputs.check(inputs)
        outputs = self._linked.run(values)
        if history is None:
            return Request(self._linked, outputs, values, None)
        turn = [output for output in outputs[self.artifact.history :] if output]
        bare = len(turn) == 1 and any(type(v) is str and v == turn[0] for v in values.values())
        return Request(self._linked, outputs, values, Past(self._copied(history), wrapped=not bare))

    def next(self, /, history: Sequence[Any], **inputs: Any) -> Request:
        """A request on the application's own history with no new turn, as after a tool's result."""
        outputs, values = self._render_prefix(inputs)
        return Request(self._linked, outputs, values, Past(self._copied(history)))

    def start(self, /, **inputs: Any) -> "Conversation":
        """A conversation. The inputs ahead of the history are fixed; others become its defaults."""
        from promptc.runtime.conversation import Conversation

        return Conversation(self, inputs)

    def bind(self, /, **inputs: Any) -> "Prompt":
        """This prompt with those inputs fixed."""
        values = self._inputs.accept(inputs)
        return self._changed(_inputs=self._inputs.narrowed(values, fixed=inputs))

    def with_tools(self, tools: Iterable[Any] | Any) -> "Prompt":
        """This prompt with more tools, in any provider's form or as pydantic models, all sorted."""
        try:
            given = _tool_documents(tools)
            key = (self._linked, repr(given))
            linked = self._with_tools.get(key)
            if linked is None:
                all_tools = sort_tools([*self.artifact.tools, *read_tools(given)])
                for _, fault in tool_faults(all_tools, self._linked.rules):
                    raise ToolError(fault)
                linked = self._linked.with_tools(all_tools)
                if len(self._with_tools) >= _MOST_TOOL_LISTS:
                    self._with_tools.clear()
                self._with_tools[key] = linked
                self._tool_guard.see(all_tools)
        except (ToolError, RecursionError) as error:
            raise InputError(f"{self.ref}: with_tools: {error}") from None
        return self._changed(_linked=linked)

    def warmup(self, /, **inputs: Any) -> Request:
        """A request that only fills the cache, up to the last breakpoint whose inputs are given."""
        linked, artifact = self._linked, self.artifact
        values = self._inputs.narrowed({}, fixed=(), needed=()).check(inputs)
        missing = set(self._inputs.missing(values))
        # Without the history, nothing behind it is a prefix of a real request.
        stops = [
            b.segment + 1
            for b in artifact.breakpoints
            if b.segment < (artifact.history or len(artifact.segments))
        ]
        if not stops:
            raise RenderError(f"{self.ref}: it has no breakpoint, so there is nothing to warm")
        if needed := missing.intersection(linked.reads(0, stops[0])):
            raise InputError(f"{self.ref}: missing input {min(needed)!r}")
        stop = max(stop for stop in stops if missing.isdisjoint(linked.reads(0, stop)))
        return Warmup(linked, linked.run(values, 0, stop), values, None)

    def _changed(self, **attributes: Any) -> "Prompt":
        prompt = Prompt.__new__(Prompt)
        vars(prompt).update(vars(self), **attributes)
        prompt._add_shortcut()
        return prompt

    def _add_shortcut(self) -> None:
        """Puts a function of this prompt's own ahead of `render`, for calls like an earlier one."""
        linked = self._linked
        code = Code(
            otherwise=partial(Prompt.render, self),
            program=linked.program(),
            linked=linked,
            Fault=Fault,
            Request=linked.request_class,
        )
        test, values = self._inputs.shortcut(code.name)
        self.render = code.function(_SHORTCUT.format(test=test, values=values))  # type: ignore[method-assign]

    def _render_prefix(self, inputs: dict[str, Any]) -> tuple[tuple[Output, ...], dict[str, Any]]:
        """The outputs ahead of the history, and the values that they were rendered with."""
        stop = self.artifact.history
        if stop is None:
            raise InputError(f"{self.ref}: a conversation needs {{% history %}} in the prompt")
        values = self._inputs.narrowed({}, fixed=(), needed=self._linked.reads(0, stop)).check(
            inputs
        )
        return self._linked.run(values, 0, stop), values

    def _copied(self, history: Any) -> list[Any]:
        """The application may append to its own list while the request is still in use."""
        if not isinstance(history, Sequence) or isinstance(history, str | bytes):
            raise InputError(
                f"{self.ref}: history must be a list of messages, not {type(history).__name__}"
            )
        return list(history)


def _tool_documents(tools: Any) -> Any:
    """Tools as plain data. A pydantic model's class stands for a tool that takes its fields."""
    if isinstance(tools, type) and hasattr(tools, "model_json_schema"):
        schema = tools.model_json_schema()
        return {
            "name": tools.__name__,
            "description": schema.pop("description", None),
            "input_schema": schema,
        }
    if (
        isinstance(tools, Mapping | str | bytes)
        or hasattr(tools, "model_dump")
        or not isinstance(tools, Iterable)
    ):
        return plain(tools)
    return [_tool_documents(tool) for tool in tools]
