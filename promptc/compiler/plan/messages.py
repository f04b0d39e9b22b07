"""Checks that a folded prompt is a list of messages, and finds where its history goes."""

from typing import NamedTuple

from promptc.compiler.fold.values import FAILED
from promptc.compiler.residual import Statement, Text, bodies_of, span_of, with_bodies
from promptc.diagnostics.model import Diagnostic, Span, error
from promptc.program.nodes import Body, Node

_ROLE_REPAIR = "put it between {% system %} and {% endsystem %}, or the tags of another role"


class Messages(NamedTuple):
    before_history: Body
    # None without a {% history %}.
    history: Span | None
    after_history: Body
    diagnostics: list[Diagnostic]


def as_messages(body: Body, has_roles: bool, role: str, start: Span) -> Messages:
    """A body without roles becomes one message. Whitespace between messages is dropped."""
    if not has_roles:
        body = [Statement(["open", role], start), *body, Statement(["close"], start)]
    checker = _Checker()
    kept = checker.check(body, None, conditional=False, looping=False)
    marks = [index for index, statement in enumerate(kept) if statement[0] == "history"]
    for index in reversed(marks[1:]):
        checker.refuse(kept.pop(index), "a prompt has only one history", "remove this one")
    if not marks:
        return Messages(kept, None, [], checker.diagnostics)
    at = marks[0]
    return Messages(kept[:at], span_of(kept[at]), kept[at + 1 :], checker.diagnostics)


class _Checker:
    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._loop_roles: list[str | None] = []

    def refuse(self, statement: Node, message: str, help: str) -> None:
        span = span_of(statement)
        if isinstance(statement, Text):
            span = statement.origin_at(len(statement.string) - len(statement.string.lstrip())).span
        self.diagnostics.append(error("message-structure", span, message, help))

    def check(self, body: Body, role: str | None, *, conditional: bool, looping: bool) -> Body:
        kept: Body = []
        opened: list[Node] = []
        for statement in body:
            current = opened[0][1] if opened and not role else role
            if bodies := bodies_of(statement):
                kept.append(self._compound(statement, bodies, current, looping))
            elif statement[0] == "open":
                opened.append(statement)
                if current:
                    message = f"a {statement[1]} message cannot start inside a {current} message"
                    self.refuse(statement, message, f"close the {current} message first")
                else:
                    kept.append(statement)
            elif statement[0] == "close":
                opened.pop()
                kept += [] if opened or role else [statement]
            elif self._may_stand(statement, current, conditional, looping):
                kept.append(statement)
        if opened:
            message = "a `break` or a `continue` leaves this message open"
            self.refuse(opened[0], message, "move it outside the message")
        return kept

    def _compound(
        self, statement: Node, bodies: list[Body], role: str | None, looping: bool
    ) -> Node:
        is_loop = statement[0] == "for"
        self._loop_roles += [role] * is_loop
        checked = [self.check(bodies[0], role, conditional=True, looping=looping or is_loop)]
        del self._loop_roles[len(self._loop_roles) - is_loop :]
        for body in bodies[1:]:
            checked.append(self.check(body, role, conditional=True, looping=looping or is_loop))
        return with_bodies(statement, checked)

    def _may_stand(
        self, statement: Node, role: str | None, conditional: bool, looping: bool
    ) -> bool:
        match statement[0]:
            case "text" if not role and isinstance(statement, Text) and statement.string.isspace():
                return False
            case "text" | "print" | "media" if not role:
                if FAILED.node not in statement:
                    self.refuse(statement, "this stands outside every message", _ROLE_REPAIR)
            case "media" if role != "user":
                message = f"providers take no image or document in a {role} message"
                self.refuse(statement, message, "move it into a user message")
            case "history" if role:
                repair = "put it between messages, such as {% endsystem %} and {% user %}"
                self.refuse(statement, "history cannot stand inside a message", repair)
            case "history" if conditional:
                repair = "move it out; a request without earlier turns simply has none there"
                self.refuse(statement, "an input cannot decide where history stands", repair)
            case "cache" if looping:
                message = "a loop over an input cannot hold a breakpoint"
                self.refuse(statement, message, "move it after the loop")
            case "break" | "continue" if role != self._loop_roles[-1]:
                self.refuse(statement, "this would leave its message open", "move it outside")
            case _:
                return True
        return False
