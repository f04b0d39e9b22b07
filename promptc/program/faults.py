"""What stops a program. The compiler makes a diagnostic of it, and the loader an exception."""


class Fault(Exception):
    """An operation failed or was refused. The message never holds an input's value."""

    def __init__(self, message: str, help: str, rule: str = "render-error") -> None:
        super().__init__(message)
        self.message = message
        self.help = help
        self.rule = rule
        # The inputs that the failing statement depends on, once the executor has found them.
        self.inputs: tuple[str, ...] = ()


class BadProgram(Exception):
    """A program is not made of the operations that the executor knows."""


def nondeterministic(message: str, help: str) -> Fault:
    return Fault(message, help, "nondeterministic")


def unsupported(message: str, help: str) -> Fault:
    return Fault(message, help, "unsupported")


def too_large(message: str, help: str) -> Fault:
    return Fault(message, help, "limit-exceeded")


def as_fault(error: Exception, *, quote_values: bool) -> Fault:
    """The fault behind anything that an operation raised."""
    if isinstance(error, Fault):
        return error
    if isinstance(error, RecursionError):
        return too_large("recursion or nesting goes too deep", "give the recursion an end")
    # These name types alone, where a ValueError or a KeyError quotes the value.
    tellable = quote_values or isinstance(error, TypeError | ArithmeticError | AttributeError)
    detail = f": {error}" if tellable else ""
    return Fault(
        f"{type(error).__name__}{detail}", "check the values that this expression is given"
    )
