"""Times `render --each` on 100,000 rows of a 48 KB prompt, beside Jinja2 and `json.dumps`.

    python -m benchmarks batches

Each side runs as a new process and writes to the null device. Jinja2 renders the system text once.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.builds import RUNS, prose, run

ROWS = 100_000
SYSTEM_CHARS = 48_000
TURN = "Order {{ order }} of {{ name }}: {{ question }}"
HEADER = '+++\n[inputs]\norder = "integer"\nname = "string"\nquestion = "string"\n+++\n'
PEER = f"""
import json, sys, jinja2
system = jinja2.Template(open("system.md").read()).render()
turn = jinja2.Template({TURN!r})
marker = {{"type": "ephemeral", "ttl": "1h"}}
for number, line in enumerate(open(sys.argv[1]), 1):
    content = [{{"type": "text", "text": turn.render(json.loads(line))}}]
    params = {{
        "model": "claude-sonnet-5-6",
        "max_tokens": 4096,
        "system": [{{"type": "text", "text": system, "cache_control": marker}}],
        "messages": [{{"role": "user", "content": content}}],
    }}
    sys.stdout.write(json.dumps({{"custom_id": f"row-{{number}}", "params": params}}) + "\\n")
"""
THEIRS, OURS = ["-c", PEER], ["-m", "promptc", "render", "p", "--each"]


def lay_out(project: Path) -> None:
    rng = random.Random(0)
    system = prose(rng, 1000)[:SYSTEM_CHARS].strip()
    files = {
        "promptc.toml": 'model = "anthropic/claude-sonnet-5-6"\n',
        "system.md": system,
        "prompts/p.prompt.j2": (
            f"{HEADER}{{% system %}}{system}{{% endsystem %}}{{% user %}}{TURN}{{% enduser %}}"
        ),
    }
    rows = [
        json.dumps({"order": n, "name": f"Customer {n}", "question": prose(rng, 1)}) + "\n"
        for n in range(ROWS)
    ]
    files |= {"few.jsonl": "".join(rows[:100]), "all.jsonl": "".join(rows)}
    (project / "prompts").mkdir(parents=True)
    for name, text in files.items():
        (project / name).write_text(text)


def check_equal(project: Path) -> None:
    theirs, ours = (
        subprocess.check_output([sys.executable, *side, "few.jsonl"], cwd=project).splitlines()
        for side in (THEIRS, OURS)
    )
    if list(map(json.loads, theirs)) != list(map(json.loads, ours)):
        raise SystemExit("promptc and Jinja2 write different batches")


def measure() -> Iterator[tuple[str, str, float, float, float]]:
    """A row of the work, the peer, its seconds, promptc's seconds and the target ratio."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder) / "project"
        lay_out(project)
        check_equal(project)
        # In turns, so that both sides meet the same load on the machine.
        times = [
            [run(project, *side, "all.jsonl")[0] for side in (THEIRS, OURS)] for _ in range(RUNS)
        ]
    theirs, ours = map(min, zip(*times, strict=True))
    yield f"render --each, {ROWS:,} rows of 48 KB", "Jinja2 and json.dumps", theirs, ours, 3
