"""promptc report: shows what the cache really did, from usage logs."""

import click


@click.command()
def report() -> None:
    """Show what the cache really did, from usage logs."""
