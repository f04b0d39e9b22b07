"""Reads a header from files in memory."""

from promptc.compiler.header import read_header
from promptc.compiler.settings import Settings
from promptc.compiler.sources import MemoryStore, SourceFiles

SOURCE = "p.prompt.j2"
DEFAULTS = Settings(model="anthropic/claude-sonnet-5-6")


def read_source(source, files=None, defaults=DEFAULTS):
    texts = {SOURCE: source, **(files or {})}
    contents = {name: t.encode() if isinstance(t, str) else t for name, t in texts.items()}
    return read_header(SOURCE, SourceFiles(MemoryStore(contents)), defaults)


def read(toml, files=None, defaults=DEFAULTS):
    return read_source(f"+++\n{toml}\n+++\nBody", files, defaults)


def sound(toml, files=None, defaults=DEFAULTS):
    header, diagnostics = read(toml, files, defaults)
    assert diagnostics == []
    return header


def fault(toml, files=None):
    [diagnostic] = read(toml, files)[1]
    return diagnostic


def words(diagnostic):
    return f"{diagnostic.message}\n{diagnostic.help}"
