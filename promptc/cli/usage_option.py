"""The option --usage, with which `cost` and `diff` take their traffic from usage logs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from promptc.compiler.settings import Settings

if TYPE_CHECKING:
    from promptc.analysis.usage.traffic import LoggedTraffic

usage_option = click.option(
    "--usage",
    multiple=True,
    type=click.Path(readable=False),
    metavar="LOG",
    help="Take the traffic from this usage log, or quoted glob of them. May be repeated.",
)


@contextmanager
def logged_traffic(patterns: Sequence[str], settings: Settings) -> Iterator["LoggedTraffic"]:
    from promptc.analysis.usage.log import open_log
    from promptc.analysis.usage.traffic import LoggedTraffic

    with open_log(patterns, settings.model_rules) as log:
        yield LoggedTraffic(log)
