"""Shows a program as Jinja-like text, for people to read and compare."""

import json
from collections.abc import Iterator

from promptc.program.nodes import Body, Expression, Node, branches

_INFIX = {"and", "or", "in", "==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "//", "%", "**"}
_PREFIX = {"not": "not ", "negative": "-", "positive": "+", "star": "*", "keywords": "**"}


def listing(content: str | Body) -> str:
    return content if isinstance(content, str) else "".join(text for text, _ in pieces(content))


def pieces(body: Body) -> Iterator[tuple[str, Node]]:
    """The listing in pieces, each with the statement that it shows."""
    for statement in body:
        for piece in _statement(statement):
            if isinstance(piece, str):
                yield piece, statement
            else:
                yield from pieces(piece)


def _statement(statement: Node) -> list[str | Body]:
    match statement:
        case ["text", *lines]:
            return ["".join(lines)]
        case ["print", value]:
            return [f"{{{{ {_show(value)} }}}}"]
        case ["set", target, ["capture", body]]:
            return [_tag("set", _show(target)), body, _tag("endset")]
        case ["set", target, value]:
            return [_tag("set", _show(target), "=", _show(value))]
        case ["do", value]:
            return [_tag("do", _show(value))]
        case ["if", *_]:
            cases, otherwise = branches(statement)
            shown: list[str | Body] = []
            for test, body in cases:
                shown += [_tag("elif" if shown else "if", _show(test)), body]
            return [*shown, *_else(otherwise), _tag("endif")]
        case ["for", target, items, _, test, body, otherwise]:
            condition = [] if test is None else ["if", _show(test)]
            head = _tag("for", _show(target), "in", _show(items), *condition)
            return [head, body, *_else(otherwise), _tag("endfor")]
        case ["def", function, parameters, body]:
            return [_tag("macro", _show(function) + _show(parameters)), body, _tag("endmacro")]
        case ["open", role]:
            return [_tag(role)]
        case ["close"]:
            return [_tag("end")]
    return [_tag(*statement)]


def _tag(*words: str) -> str:
    return f"{{% {' '.join(words)} %}}"


def _else(body: Body) -> list[str | Body]:
    return [_tag("else"), body] if body else []


def _show(node: Expression) -> str:
    if not isinstance(node, list):
        return "none" if node is None else json.dumps(node, ensure_ascii=False)
    operation, *operands = node
    match node:
        case ["input", name]:
            return str(name)
        case ["var", number]:
            return f"_{number}"
        case ["string", *lines]:
            return f'"{"".join(lines)}"'
        case ["capture", body]:
            return f'"{listing(body)}"'
        case ["attribute", owner, name]:
            return f"{_operand(owner)}.{name}"
        case ["item", owner, key]:
            return f"{_operand(owner)}[{_show(key)}]"
        case ["slice", owner, *bounds]:
            return f"{_operand(owner)}[{':'.join('' if b is None else _show(b) for b in bounds)}]"
        case ["method", name, owner, *arguments]:
            return f"{_operand(owner)}.{name}({_list(arguments)})"
        case ["filter" | "test", name, value, *arguments]:
            called = f"{name}({_list(arguments)})" if arguments else name
            return f"{_operand(value)}{'|' if operation == 'filter' else ' is '}{called}"
        case ["call" | "invoke", callee, *arguments]:
            return f"{_operand(callee)}({_list(arguments)})"
        case ["choose", *cases, otherwise]:
            pairs = zip(cases[::2], cases[1::2], strict=True)
            chain = "".join(f"{_operand(then)} if {_show(test)} else " for test, then in pairs)
            return chain + _show(otherwise)
        case ["keyword", name, value]:
            return f"{name}={_show(value)}"
        case ["own", value]:
            return _show(value)
        case ["list", *_]:
            return f"[{_list(operands)}]"
        case ["tuple", *_]:
            return f"({_list(operands)})"
        case ["dict", *_]:
            pairs = zip(operands[::2], operands[1::2], strict=True)
            return f"{{{', '.join(f'{_show(key)}: {_show(value)}' for key, value in pairs)}}}"
    if operation in _PREFIX:
        return _PREFIX[operation] + _operand(operands[0])
    if operation in _INFIX or operation == "concat":
        return f" {'~' if operation == 'concat' else operation} ".join(map(_operand, operands))
    return f"{operation}({_list(operands)})"


def _operand(node: Expression) -> str:
    loose = isinstance(node, list) and node[0] in (*_INFIX, "choose", "concat", "not", "test")
    return f"({_show(node)})" if loose else _show(node)


def _list(nodes: list[Expression]) -> str:
    return ", ".join(map(_show, nodes))
