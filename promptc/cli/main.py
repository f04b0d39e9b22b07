"""The `promptc` command: finds a subcommand, and turns each failure into an exit code."""

import gc
import os
import sys
import warnings
from importlib import import_module
from keyword import iskeyword
from pathlib import Path
from typing import Any

import click

from promptc.cli import streams
from promptc.diagnostics.model import Refusal, nearest
from promptc.errors import PromptcError

# Each is the function of that name in the module of that name, imported only when needed.
COMMANDS = (
    *("init", "build", "diff", "explain", "render", "cost", "pin", "types", "rule"),
    *("warm", "report", "audit", "lint", "import", "completion"),
)
_OBJECTS_PER_COLLECTION = 50_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = getattr(import_module(f"promptc.cli.{name}"), name)
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            match = nearest(args[0], COMMANDS)
            ctx.fail(f"No such command {args[0]!r}." + f" Did you mean {match!r}?" * bool(match))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return self._invoke_and_report(ctx)
        except BrokenPipeError:
            _abandon_stdout()
        except OSError as error:
            # Even the report of a failure could not be written.
            _abandon_stdout()
            streams.say_error(_describe(error))
        except KeyboardInterrupt:
            streams.say_error("interrupted")
            ctx.exit(streams.INTERRUPTED)
        ctx.exit(streams.COULD_NOT_RUN)

    def _invoke_and_report(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            streams.report_refusal(ctx, refusal.diagnostics)
            ctx.exit(streams.FINDINGS)
        except BrokenPipeError:
            raise
        except (PromptcError, OSError, MemoryError) as error:
            streams.report_failure(ctx, _describe(error))
            ctx.exit(streams.COULD_NOT_RUN)
        finally:
            sys.stdout.flush()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs as a process, where a crash must not pass for a finding."""
        for name in ("stdout", "stderr"):
            # Python has None for one that the shell closed.
            stream = getattr(sys, name) or Path(os.devnull).open("w")  # noqa: SIM115
            stream.reconfigure(errors="backslashreplace")
            setattr(sys, name, stream)
        warnings.showwarning = lambda message, *_, **__: streams.say_warning(str(message))
        # Most of what a command makes stays alive, so Python's frequent searches find little.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        try:
            return super().__call__(*args, **kwargs)
        except Exception as error:
            if sys.flags.dev_mode:
                raise
            import traceback

            frame = traceback.extract_tb(error.__traceback__)[-1]
            streams.say_error(
                f"a bug in promptc: {type(error).__name__} at "
                f"{Path(frame.filename).name}:{frame.lineno}; PYTHONDEVMODE=1 shows more"
            )
            sys.exit(streams.COULD_NOT_RUN)
        finally:
            # Spares the search that Python makes as it exits.
            gc.freeze()


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _abandon_stdout() -> None:
    # Python flushes once more at exit, and would print that failure too.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="promptc-build", prog_name="promptc")
def main() -> None:
    """Build LLM prompts whose cached prefix stays byte for byte the same.

    \b
    Examples:
      promptc init && promptc build
      promptc explain assistant
      promptc diff --against origin/main --fail-on recurring

    Exits with 0 when all is well, 1 on findings and 2 when it could not run.
    """
