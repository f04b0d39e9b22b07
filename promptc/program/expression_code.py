"""Writes an expression as Python source. No text of a program ever becomes part of that source."""

from collections.abc import Callable
from typing import Any

from promptc.program.constants import CONSTRUCTORS, decode, is_constant
from promptc.program.faults import BadProgram
from promptc.program.nodes import Body, Expression, Node
from promptc.program.operations import NAMED_CALLS, Operations
from promptc.program.printing import to_text
from promptc.program.sequences import iterable
from promptc.program.undefined import Undefined

_INFIX = {symbol: f" {symbol} " for symbol in ("and", "or", "==", "!=", "<", "<=", ">", ">=")}
# How to get a `loop` member from the loop's counter, which starts at 1.
COUNTED_MEMBERS = {"index": "{}", "index0": "({} - 1)", "first": "({} == 1)"}
_LOOP_MEMBERS = {name: name for name in (*COUNTED_MEMBERS, "last", "length", "revindex")}


def variable(node: Any) -> str:
    match node:
        case ["var", int(number)] if number >= 0:
            return f"v{number:d}"
    raise BadProgram("a variable is malformed")


def function_name(node: Any) -> str:
    """Apart from the variables, so that a program can call only what it has defined."""
    return f"f{variable(node)}"


class ExpressionCode:
    """The source may use `t` as scratch, so long as it reads it before any other code runs."""

    def __init__(self, operations: Operations, define_capture: Callable[[Body], str]) -> None:
        self.operations = operations
        self.namespace: dict[str, Any] = {"__builtins__": {}, "type": type, "str": str}
        self.namespace.update(dict=dict, text=to_text, iterable=iterable)
        self.namespace.update(isinstance=isinstance, Undefined=Undefined)
        # An input's name -> the local variable that holds it.
        self.inputs: dict[str, str] = {}
        # The `loop` variables, and whether each is a bare counter.
        self.loops: dict[str, bool] = {}
        self._define_capture = define_capture

    def value(self, value: Any) -> str:
        name = f"k{len(self.namespace)}"
        self.namespace[name] = value
        return name

    def input(self, name: Any) -> str:
        if not isinstance(name, str):
            raise BadProgram("an input's name is not text")
        return self.inputs.setdefault(name, f"i{len(self.inputs)}")

    def input_lines(self) -> list[str]:
        return [
            f"{local} = values.get({self.value(name)}, {self.value(Undefined(f'`{name}`'))})"
            for name, local in self.inputs.items()
        ]

    def text(self, node: Expression) -> str:
        first, again = self._once(node)
        return f"{again} if type({first}) is str else text({again})"

    def field(self, node: Expression) -> tuple[str, str] | None:
        """For `name.key`, the source of both parts."""
        match node:
            case ["attribute" | "item", ["var" | "input", _] as owner, str(key)]:
                if not hasattr(dict, key) and self.code(owner) not in self.loops:
                    return self.code(owner), self.value(key)
        return None

    def code(self, node: Expression) -> str:
        if not isinstance(node, list):
            return self.value(node)
        operation, *operands = node
        if operation in CONSTRUCTORS and is_constant(node):
            return self.value(decode(node))
        match node:
            case ["var", _]:
                return variable(node)
            case ["input", name]:
                return self.input(name)
            case ["capture", list(body)]:
                return f"{self._define_capture(body)}()"
            case ["invoke", function, *arguments]:
                return f"{function_name(function)}({self._arguments(arguments)})"
            case ["choose", *cases, otherwise]:
                pairs = zip(cases[::2], cases[1::2], strict=True)
                chain = (f"{self.code(then)} if {self.code(test)} else " for test, then in pairs)
                return f"({''.join(chain)}{self.code(otherwise)})"
            case ["not", operand]:
                return f"(not {self.code(operand)})"
            case ["list", *items]:
                return f"[{self._arguments(items)}]"
            case ["dict", *flat] if len(flat) % 2 == 0:
                pairs = zip(flat[::2], flat[1::2], strict=True)
                return f"{{{', '.join(f'{self.code(k)}: {self.code(v)}' for k, v in pairs)}}}"
            case ["in", str(part), ["input" | "var", _] as whole]:
                part, whole = self.value(part), self.code(whole)
                general = f"{self.value(self.operations.functions['in'])}({part}, {whole})"
                return f"({part} in {whole} if type({whole}) is str else {general})"
            case ["test", "defined", operand]:
                return f"(not isinstance({self.code(operand)}, Undefined))"
            case ["attribute", ["var", _] as loop, str(name)] if (
                variable(loop) in self.loops and name in _LOOP_MEMBERS
            ):
                counted = self.loops[variable(loop)]
                pattern = COUNTED_MEMBERS[name] if counted else f"{{}}.{_LOOP_MEMBERS[name]}"
                return pattern.format(variable(loop))
            case ["attribute" | "item", owner, str(key)] if not hasattr(dict, key):
                return self._dict_first(operation, owner, key)
            case ["item", owner, list(key)]:
                # The key may be an input's value, which no message may quote.
                operands = [owner, key, False]
            case [_, _, _, *_] if operation in _INFIX:
                return f"({_INFIX[operation].join(map(self.code, operands))})"
        if operation in NAMED_CALLS:
            function = self.operations.find(operation, operands.pop(0))
        else:
            function = self.operations.functions[operation]
        return f"{self.value(function)}({self._arguments(operands)})"

    def _dict_first(self, operation: str, owner: Expression, key: str) -> str:
        first, again = self._once(owner)
        name, general = self.value(key), self.value(self.operations.functions[operation])
        found = f"type({first}) is dict and {name} in {again}"
        return f"({again}[{name}] if {found} else {general}({again}, {name}))"

    def _once(self, node: Expression) -> tuple[str, str]:
        """Source that computes the value, and source that reads it again."""
        code = self.code(node)
        return (code, code) if code.isidentifier() else (f"t := {code}", "t")

    def _arguments(self, arguments: list[Node]) -> str:
        return ", ".join(map(self._argument, arguments))

    def _argument(self, node: Expression) -> str:
        match node:
            case ["keyword", str(name), value]:
                return f"**{{{self.value(name)}: {self.code(value)}}}"
            case ["star", items]:
                return f"*iterable({self.code(items)})"
            case ["keywords", mapping]:
                return f"**{self.code(mapping)}"
        return self.code(node)
