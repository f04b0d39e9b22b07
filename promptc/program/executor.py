"""Turns a prompt's segments into a function from inputs to what each segment writes."""

from collections.abc import Callable, Mapping, Sequence
from types import TracebackType
from typing import Any, TypeAlias

from promptc.program.faults import BadProgram, Fault, as_fault
from promptc.program.nodes import Body, Expression, Output, inputs_read, walk
from promptc.program.operations import Operations
from promptc.program.statement_code import FunctionCode

Run: TypeAlias = Callable[[Mapping[str, Any]], tuple[Output, ...]]


def link(
    parts: Sequence[str | Body],
    *,
    undefined: str,
    filters: Mapping[str, Callable[..., Any]],
    on_repeat: Callable[[], None] | None = None,
) -> Run:
    """The function keeps no state, so threads can share it. It raises nothing but Fault.

    `filters` are those of the application that the prompt declares. An input that is absent from
    the function's argument is a lenient undefined value. `on_repeat` is called in each pass of a
    loop and each recursive call, and may raise a Fault to stop them.
    """
    try:
        function = FunctionCode(parts, Operations(undefined, filters), on_repeat)
        code = compile("\n".join(line for line, _ in function.lines), "<prompt>", "exec")
    except BadProgram:
        raise
    except Exception as error:
        raise BadProgram("a program is malformed, or nests too deeply") from error
    namespace = function.namespace
    nodes = [node for _, node in function.lines]

    def fail(error: Exception) -> Fault:
        fault = as_fault(error, quote_values=False)
        line = _last_line(error.__traceback__, namespace)
        fault.inputs = _inputs_behind(nodes[line - 1], parts)
        # An error of Python's own may quote a value, and would be logged along with this one.
        fault.__suppress_context__ = True
        return fault

    namespace["fail"] = fail
    exec(code, namespace)
    run: Run = namespace["run"]
    return run


def _last_line(traceback: TracebackType | None, namespace: dict[str, Any]) -> int:
    line = 1
    while traceback:
        if traceback.tb_frame.f_globals is namespace:
            line = traceback.tb_lineno
        traceback = traceback.tb_next
    return line


def _inputs_behind(node: Expression, parts: Sequence[str | Body]) -> tuple[str, ...]:
    """The inputs that a node reads, directly or through variables."""
    programs = [part for part in parts if not isinstance(part, str)]
    definitions = [statement for statement in walk(programs) if statement[0] in ("set", "for")]
    nodes = [node]
    for current in nodes:
        read = [found for found in walk(current) if found[0] == "var"]
        used = [d for d in definitions if any(target in read for target in walk(d[1]))]
        definitions = [d for d in definitions if d not in used]
        nodes += [definition[2] for definition in used]
    return tuple(dict.fromkeys(name for current in nodes for name in inputs_read(current)))
