"""Checks on a real prefix cache that `promptc report` sees a deploy, and names what it broke.

    python -m benchmarks.llama_report [FOLDER]

An application records its usage on llama.cpp, and is deployed again halfway. Exits with 1 unless
the report puts the drop at that moment, with the right cause. FOLDER keeps the logs and the pages.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import openai

import promptc
from benchmarks.llama import MODEL, QUESTIONS, REPOSITORY, sample
from benchmarks.llama_server import llama_server
from benchmarks.traffic import prose

REQUESTS = 10


class Application:
    """A copy of the example project, which answers questions and logs its usage."""

    def __init__(self, folder: Path, url: str) -> None:
        self.folder = folder
        self._client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused")
        shutil.copytree(REPOSITORY / "prompts", folder / "prompts")
        shutil.copy(REPOSITORY / "promptc.toml", folder)

    def run(self, *arguments: str) -> str:
        command = [sys.executable, "-m", "promptc", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def serve(self, name: str, inputs: Callable[[], dict[str, Any]]) -> str:
        """Builds, loads and answers, as after a deploy. Returns the build's digest."""
        self.run("build")
        log = promptc.UsageLog(self.folder / "usage.jsonl")
        prompt = promptc.load(self.folder / "build", usage=log)[name]
        for number in range(REQUESTS):
            request = prompt.render(**inputs() | {"question": QUESTIONS[number % len(QUESTIONS)]})
            start = time.monotonic()
            reply = self._client.chat.completions.create(
                **request.openai_chat(model=MODEL, max_tokens=1)
            )
            request.record(reply, seconds=time.monotonic() - start)
        manifest = json.loads((self.folder / "build/manifest.json").read_bytes())
        return manifest["prompts"][name]["versions"]["1"]["digest"]


def edited_partial(app: Application) -> tuple[datetime, dict[str, Any]]:
    """Each of these returns when the deploy began, and what the report must say of the drop."""
    app.serve("support", lambda: sample("support"))
    partial = app.folder / "prompts/partials/support.md"
    partial.write_text(f"Gift cards cannot be returned.\n{partial.read_text()}")
    deployed = datetime.now(UTC)
    build = app.serve("support", lambda: sample("support"))
    return deployed, {"cause": "new-prefix", "build": build, "requests": 1}


def clock_in_an_input(app: Application) -> tuple[datetime, dict[str, Any]]:
    inputs = sample("tenant") | {"handbook": prose(1200, 0)}
    app.serve("tenant", lambda: inputs)
    deployed = datetime.now(UTC)
    app.serve("tenant", lambda: inputs | {"organisation": f"Example at {datetime.now(UTC)}"})
    return deployed, {
        "cause": "value-changing",
        "inputs": ["organisation", "handbook"],
        "requests": REQUESTS,
        "until": None,
    }


def faults(app: Application, deployed: datetime, expected: dict[str, Any]) -> Iterator[str]:
    drops = json.loads(app.run("report", "usage.jsonl", "--format", "json"))["drops"]
    if len(drops) != 1:
        yield f"{len(drops)} drops, not 1"
        return
    first_reply = json.loads((app.folder / "usage.jsonl").read_text().splitlines()[REQUESTS])[
        "time"
    ]
    if (
        not deployed
        <= datetime.fromisoformat(drops[0]["time"])
        <= datetime.fromisoformat(first_reply)
    ):
        yield f"the drop is at {drops[0]['time']}, not at the first request after the deploy"
    for key, value in expected.items():
        if drops[0][key] != value:
            yield f"{key} is {drops[0][key]!r}, not {value!r}"


def main(keep: str | None = None) -> None:
    failed = False
    with llama_server() as url, tempfile.TemporaryDirectory() as scratch:
        for deploy in (edited_partial, clock_in_an_input):
            app = Application(Path(keep or scratch) / deploy.__name__, url)
            found = list(faults(app, *deploy(app)))
            print(app.run("report", "usage.jsonl", "--html", "report.html"))
            print(f"{deploy.__name__}: {'FAILED: ' + '; '.join(found) if found else 'ok'}\n")
            failed |= bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
