"""promptc rule: explains the rules that diagnostics name."""

import click

from promptc.cli import streams
from promptc.diagnostics.explained import explained_rule, explained_rules
from promptc.diagnostics.rules import RULES
from promptc.present.rule import index_lines, rule_json, rule_lines


def _complete(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    return [name for name in RULES if name.startswith(start)]


@click.command()
@click.argument("name", required=False, shell_complete=_complete)
@streams.format_option("rules")
def rule(name: str | None, as_json: bool) -> None:
    """Explain a rule, with a wrong and a right example.

    With no NAME, lists the rules. Needs no project.

    \b
    Examples:
      promptc rule
      promptc rule stranded-text
    """
    rules = [explained_rule(name)] if name else list(explained_rules().values())
    if as_json:
        streams.show_json({"rules": list(map(rule_json, rules))})
    else:
        streams.show(rule_lines(rules[0]) if name else index_lines(rules))
