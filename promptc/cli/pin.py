"""promptc pin: freezes a version."""

import click

from promptc.cli import streams
from promptc.cli.sources import current_project, ref_argument
from promptc.present.lines import Styled
from promptc.present.words import short_hash
from promptc.project import pinning


@click.command()
@ref_argument
@streams.format_option()
def pin(ref: str, as_json: bool) -> None:
    """Freeze a version: fail any build that would change it.

    Writes the digest of REF, as its sources are now, into its header. Run it again to accept
    a change.

    \b
    Example:
      promptc pin support@1
    """
    digest = pinning.pin(current_project(), ref)
    if as_json:
        streams.show_json({"ref": ref, "pin": digest})
    else:
        streams.show([[Styled("Pinned", "good"), f" {ref} at {short_hash(digest)}."]])
