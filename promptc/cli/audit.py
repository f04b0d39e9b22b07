"""promptc audit: explains the cache misses in any application's log of requests."""

import gc
import gzip
import io
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

import click

from promptc.cli import streams
from promptc.errors import InputError

if TYPE_CHECKING:
    from promptc.analysis.audit.model import Audit

_BUFFER_BYTES = 1 << 18
_GZIP = b"\x1f\x8b"


@click.command()
@click.argument(
    "logs",
    metavar="REQUESTS...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
)
@click.option("--model", metavar="PROVIDER/MODEL", help="For bodies that name none.")
@click.option("--top", type=click.IntRange(1), default=10, help="How many groups to print.")
@streams.format_option("misses")
def audit(logs: tuple[str, ...], model: str | None, top: int, as_json: bool) -> None:
    """Explain the cache misses in logged Anthropic, OpenAI, Gemini or Bedrock requests.

    A log is JSON Lines, plain or gzip, of request bodies or of {"time", "request", "response"}.
    It needs no project. Exits with 1 if there is a miss.

    \b
    Examples:
      promptc audit requests.jsonl
      promptc audit logs/*.jsonl.gz --format json
      jq -c '.[]' export.json | promptc audit - --model gemini/gemini-3.8-flash
    """
    from promptc.present.audit import audit_json, audit_lines, skipped_words

    names = list(dict.fromkeys(logs))
    result = _audited(names, model)
    if result.disordered:
        if not all(Path(name).is_file() for name in logs):
            raise InputError("the requests are not oldest first; sort them, or give them as a file")
        result = _audited(names, model, sort=True)
    if result.skipped and not result.requests:
        raise InputError(f"found no request; {skipped_words(result)}")
    if result.skipped:
        streams.say_warning(skipped_words(result))
    if as_json:
        streams.show_json(audit_json(result))
    else:
        streams.show(audit_lines(result, top))
    if result.misses or result.rejected:
        click.get_current_context().exit(streams.FINDINGS)


def _audited(names: list[str], model: str | None, sort: bool = False) -> "Audit":
    from promptc.analysis.audit.auditor import audit_logs
    from promptc.cli.sources import current_settings

    settings = current_settings()
    with ExitStack() as stack:
        # The audit makes no cycles, and searching all that it remembers for them is slow.
        gc.disable()
        stack.callback(gc.enable)
        sizes = [0 if name == "-" else Path(name).stat().st_size for name in names]
        advance = stack.enter_context(streams.progress("Auditing"))
        done = 0

        def note(size: int) -> None:
            nonlocal done
            done += size
            advance(done, sum(sizes) if all(sizes) else None)

        files = [(name, _opened(name, stack, note)) for name in names]
        return audit_logs(files, model, settings, sort)


class _Counted(io.RawIOBase):
    def __init__(self, file: Any, note: Callable[[int], None]) -> None:
        self._file, self._note = file, note

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)
        self._note(size)
        return size


def _opened(name: str, stack: ExitStack, note: Callable[[int], None]) -> IO[bytes]:
    raw = stack.enter_context(click.open_file(name, "rb"))
    file = io.BufferedReader(_Counted(raw, note), _BUFFER_BYTES)
    if file.peek(len(_GZIP)).startswith(_GZIP):
        return cast(IO[bytes], gzip.GzipFile(fileobj=file))
    return file
