"""Replaces one file whole."""

import os
import shutil
from pathlib import Path


def replace_text(path: Path, text: str) -> None:
    """A crash or a full disk must not cost the author a file. An existing one keeps its mode."""
    draft = path.with_name(f".promptc-draft-{os.getpid()}")
    try:
        with draft.open("xb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
