"""Sets up .venv from the lock file, then runs one task in it. Needs nothing but Python.

python3 .ci/tasks.py demo     builds the examples and shows their prefixes
python3 .ci/tasks.py test     runs the tests; further arguments go to pytest
python3 .ci/tasks.py check    runs ruff, mypy, import-linter and `promptc build --check`
python3 .ci/tasks.py speed    times promptc beside its peers
python3 .ci/tasks.py bill     simulates the input bill
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
TASKS = {
    "demo": ["promptc build", "promptc explain support"],
    "test": ["pytest -q -n auto"],
    "check": [
        "ruff check . .ci",
        "ruff format --check . .ci",
        "mypy",
        "lint-imports --no-cache",
        "promptc build --check",
    ],
    "speed": ["python -m benchmarks"],
    "bill": ["python -m benchmarks.bill"],
}


def run(program: str, *arguments: str) -> None:
    # Packages are compiled on first use, and the tests start hundreds of processes.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT, env=environment):
        sys.exit(status)


def install(with_tools: bool) -> None:
    """Does nothing if the same requirements were installed before."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "requirements.lock").read_bytes()
    stamp = ENVIRONMENT / f"installed-{with_tools}-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT.name}...", file=sys.stderr)
    if not PROGRAMS.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = ("python", "-m", "pip", "install", "--quiet", "--no-compile")
    if with_tools:
        run(*pip, "pip>=25.1")  # The first to know dependency groups.
    tools = ["--group", "dev"] if with_tools else []
    run(*pip, "--constraint", "requirements.lock", "--editable", ".", *tools)
    stamp.touch()


def main(task: str = "", *arguments: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("promptc needs Python 3.11 or later.")
    install(with_tools=task != "demo")
    for command in TASKS[task]:
        run(*command.split(), *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
