"""promptc completion: prints the script with which a shell completes commands and prompts."""

import click
from click.shell_completion import get_completion_class

from promptc.cli import streams


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell's script for completing with Tab.

    \b
    Examples:
      eval "$(promptc completion bash)"
      promptc completion fish > ~/.config/fish/completions/promptc.fish
    """
    script = get_completion_class(shell)
    assert script
    streams.show_markup(
        [script(ctx.find_root().command, {}, "promptc", "_PROMPTC_COMPLETE").source()]
    )
