"""Compiles prompts: in this process, or on every core when there are enough of them."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple
from functools import cached_property
from typing import TYPE_CHECKING

from promptc.artifact.manifest_codec import dump_version
from promptc.compiler.settings import Settings
from promptc.compiler.sources import SourceFiles, Store
from promptc.diagnostics.model import Diagnostic, Refusal, has_errors
from promptc.project.cache import Record, content_hash
from promptc.project.catalogue import Source
from promptc.project.config import ProjectError

if TYPE_CHECKING:
    from promptc.compiler.pipeline import Compiled, Compiler

# Gives the diagnostics that replace a fresh compile's own. It must be a module's function.
Review = Callable[["Compiled", Settings], list[Diagnostic]]
# The record, and the artifact's bytes if it compiled.
Outcome = tuple[Record, bytes | None]

# Starting a process costs about as much as compiling this many prompts.
_PROMPTS_PER_WORKER = 32


class Worker:
    def __init__(self, files: SourceFiles, settings: Settings, review: Review | None) -> None:
        self.files, self._settings, self._review = files, settings, review

    @cached_property
    def _compiler(self) -> "Compiler":
        # Late, as it brings in Jinja2, which a build with nothing to do never needs.
        from promptc.compiler.pipeline import Compiler

        return Compiler(self.files, self._settings)

    def compile(self, source: Source) -> "Compiled":
        compiled = self._compiler.compile(*source)
        if self._review:
            compiled.diagnostics = self._review(compiled, self._settings)
        return compiled

    def compile_or_refuse(self, source: Source) -> "Compiled":
        compiled = self.compile(source)
        if has_errors(compiled.diagnostics):
            raise Refusal(*compiled.diagnostics)
        return compiled

    def outcome(self, source: Source) -> Outcome:
        self.files.queries.clear()
        compiled = self.compile(source)
        dependencies = {query: self.files.fingerprint(query) for query in self.files.queries}
        record = Record(dependencies, [list(astuple(found)) for found in compiled.diagnostics])
        if not (compiled.header and compiled.entry and compiled.data):
            return record, None
        traffic = compiled.header.traffic._asdict()
        record = record._replace(
            entry=dump_version(compiled.entry),
            data_hash=content_hash(compiled.data),
            traffic={key: value for key, value in traffic.items() if value is not None},
        )
        return record, compiled.data

    def outcomes(self, sources: Sequence[Source]) -> Iterator[Outcome]:
        """In the order of `sources`."""
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        # Windows can wait for no more than 61 processes.
        count = min(cores, 61, len(sources) // _PROMPTS_PER_WORKER)
        return self._in_processes(sources, count) if count > 1 else map(self.outcome, sources)

    def _in_processes(self, sources: Sequence[Source], count: int) -> Iterator[Outcome]:
        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
        from multiprocessing import get_context

        # A fork starts at once, but is safe only on Linux and with no other thread.
        forks = sys.platform == "linux" and threading.active_count() == 1
        context = get_context("fork" if forks else "spawn")
        arguments = (self.files.store, self._settings, self._review)
        try:
            pool = ProcessPoolExecutor(count, context, _start_process, arguments)
        except (OSError, NotImplementedError):
            # Some sandboxes have no semaphores.
            yield from map(self.outcome, sources)
            return
        try:
            yield from pool.map(_outcome_in_process, sources, chunksize=_PROMPTS_PER_WORKER // 2)
        except BrokenProcessPool:
            raise ProjectError(
                "a compiling process was killed, perhaps for want of memory"
            ) from None
        finally:
            pool.shutdown(cancel_futures=True)


_worker: Worker


def _start_process(store: Store, settings: Settings, review: Review | None) -> None:
    global _worker
    _worker = Worker(SourceFiles(store), settings, review)
    # Ctrl-C is the parent's to report, and a parent that is killed must leave nobody waiting.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _outcome_in_process(source: Source) -> Outcome:
    return _worker.outcome(source)
