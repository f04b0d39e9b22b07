"""Every rule that a build reports, with what breaking it leads to."""

from typing import NamedTuple


class Rule(NamedTuple):
    consequence: str
    # Whether `allow = [...]` in a header may waive it.
    waivable: bool = False


RULES = {
    "nondeterministic": Rule("the cached prefix would change from here onwards"),
    "clock-in-prefix": Rule("each new value rewrites the cache from here onwards", waivable=True),
    "stranded-text": Rule("that text is billed in full each time the value changes", waivable=True),
    "volatile-before-history": Rule(
        "the whole conversation is billed again each time the value changes", waivable=True
    ),
    "undeclared-input": Rule("no caller could give it a value"),
    "unsupported": Rule("promptc cannot promise the text that Jinja2 would render"),
    "pin-changed": Rule("callers of a released version would get a different prompt"),
    "below-minimum": Rule("the provider ignores the marker and bills in full", waivable=True),
    "cache-loses-money": Rule("the bill would be lower without that marker", waivable=True),
    "syntax": Rule("the file cannot be parsed"),
    "render-error": Rule("Jinja2 fails here too, whenever it reaches this code"),
    "message-structure": Rule("the prompt would not be a valid list of messages"),
    "invalid-setting": Rule("promptc would have to guess what was meant"),
    "missing-file": Rule("the prompt would lack what that file holds"),
    "unreadable-file": Rule("promptc would have to guess what the file says"),
    "ambiguous-name": Rule("the build would differ from one file system to another"),
    "skipped-file": Rule("the build goes on without it"),
    "limit-exceeded": Rule("the build would take too long or run out of memory"),
    "invalid-tool": Rule("the provider would reject every request"),
    "rejected-parameter": Rule("the provider would reject every request"),
    "unknown-model": Rule("markers follow the rules of its family", waivable=True),
    "invisible-character": Rule(
        "an editor can add or drop it unseen, which changes the prefix", waivable=True
    ),
    "timestamp-in-prefix": Rule(
        "if a script writes this text, each run of it rewrites the cache", waivable=True
    ),
}
