"""Times builds of 1,000 prompts beside Jinja2 compiling and rendering the same templates.

    python -m benchmarks builds
    python -m benchmarks.builds     time and memory at 1,000 and 10,000 prompts

Each side runs as a new process, start-up included, and the fastest of a few runs counts.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import promptc

PROMPTS = 1000
PARTIALS = 5
RUNS = 3
VARS = {"company": "Example Outfitters", "days": 30, "plans": ["free", "team", "enterprise"]}
INPUTS = {"lang": "tr", "customer": {"name": "Customer 7"}, "question": "Where is my order?"}
WORDS = (
    "the order a refund must never before customer parcel when checks policy and of answer "
    "briefly each return within label warehouse explain if not card invoice politely address"
)

HEADER = """\
+++
description = "One of many."

[inputs]
lang = { choices = ["en", "tr"] }
customer = { type = "object", per = "session" }
question = "string"
+++
"""
PEER = """
import json, pathlib, sys
import jinja2

values = json.loads(sys.argv[1])
environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader("."), undefined=jinja2.StrictUndefined
)
names = sorted(path.name for path in pathlib.Path().glob("*.j2"))
texts = {name[:-3]: environment.get_template(name).render(values) for name in names}
if sys.argv[2:]:
    print(json.dumps(texts))
"""


def prose(rng: random.Random, lines: int) -> str:
    words = WORDS.split()
    return "".join(f"{' '.join(rng.choices(words, k=15)).capitalize()}.\n" for _ in range(lines))


def system_text(rng: random.Random) -> str:
    """About 5 KB, with five includes, six constants, a loop and two conditions."""
    sections = "".join(
        f'{prose(rng, 10)}{{{{ company }}}} says:\n{{% include "partials/{index}.md" %}}\n'
        for index in range(PARTIALS)
    )
    return (
        f"{sections}{{% for plan in plans %}}- {{{{ plan | upper }}}}\n{{% endfor %}}"
        "{% if days > 14 %}Returns are open for {{ days }} days.{% endif %}\n"
        '{% if lang == "tr" %}Answer in Turkish.{% else %}Answer in English.{% endif %}\n'
        "You are talking to {{ customer.name }}."
    )


def lay_out(folder: Path, count: int) -> tuple[Path, Path]:
    """A project, and a folder of the same templates without headers and role tags."""
    rng, project, plain = random.Random(0), folder / "project", folder / "plain"
    for sources in (project / "prompts", plain):
        (sources / "partials").mkdir(parents=True)
    constants = "".join(f"{name} = {json.dumps(value)}\n" for name, value in VARS.items())
    (project / "promptc.toml").write_text(
        f'model = "anthropic/claude-sonnet-5-6"\n[vars]\n{constants}'
    )
    for index in range(PARTIALS):
        text = f"{prose(rng, 10)}Ask {{{{ company }}}} if in doubt.\n"
        for sources in (project / "prompts", plain):
            (sources / f"partials/{index}.md").write_text(text)
    for index in range(count):
        system, user = system_text(rng), "{{ question }}"
        body = f"{{% system %}}{system}{{% endsystem %}}\n{{% user %}}{user}{{% enduser %}}"
        (project / f"prompts/p{index}.prompt.j2").write_text(HEADER + body)
        (plain / f"p{index}.j2").write_text(f"{system}\n\n{user}")
    return project, plain


def run(folder: Path, *arguments: str) -> tuple[float, int]:
    """The seconds that Python takes with these arguments, and its largest process in KB."""
    # Both sides get the bytecode that an installation has, even where Python is told to keep none.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder.parent / "pyc")}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | bytecode,
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise SystemExit(f"{' '.join(arguments[-2:])} failed in {folder}")
    return time.perf_counter() - start, usage.ru_maxrss


def works(project: Path) -> Iterator[tuple[str, str, Callable[[], object], float]]:
    """The name, the command, what comes before each run, and the target."""

    def clean() -> None:
        for name in ("build", ".promptc"):
            shutil.rmtree(project / name, ignore_errors=True)

    def edit() -> None:
        path = project / "prompts/p0.prompt.j2"
        path.write_text(path.read_text().replace(" says:", " says: so", 1))

    yield "First build", "build", clean, 2
    yield "Build, nothing changed", "build", lambda: None, 8
    yield "diff, nothing changed", "diff", lambda: None, 8
    yield "Build, one prompt changed", "build", edit, 8
    yield "diff, one prompt changed", "diff", edit, 8


def check_equal(project: Path, plain: Path, peer: list[str]) -> None:
    run(project, "-m", "promptc", "build")
    printed = subprocess.check_output([sys.executable, *peer, "print"], cwd=plain)
    prompts = promptc.load(project / "build")
    for name, text in json.loads(printed).items():
        if prompts[name].render(**INPUTS).text != text:
            raise SystemExit(f"promptc and Jinja2 differ on {name}")


def measure() -> Iterator[tuple[str, str, float, float, float]]:
    """Rows of the work, the peer, its seconds, promptc's seconds and the target ratio."""
    with tempfile.TemporaryDirectory() as folder:
        project, plain = lay_out(Path(folder), PROMPTS)
        peer = ["-c", PEER, json.dumps({**VARS, **INPUTS})]
        check_equal(project, plain, peer)
        theirs, ours = [], defaultdict(list)
        # In turns, so that both sides meet the same load on the machine.
        for _ in range(RUNS):
            theirs.append(run(plain, *peer)[0])
            for work, command, prepare, target in works(project):
                prepare()
                ours[work, target].append(run(project, "-m", "promptc", command)[0])
    for (work, target), times in ours.items():
        yield f"{work}, {PROMPTS:,} prompts", "Jinja2", min(theirs), min(times), target


def show_growth() -> None:
    for count in (PROMPTS, 10 * PROMPTS):
        with tempfile.TemporaryDirectory() as folder:
            project, _ = lay_out(Path(folder), count)
            for work, command, prepare, _ in works(project):
                prepare()
                seconds, kilobytes = run(project, "-m", "promptc", command)
                print(f"{work:28}{count:7,} prompts{seconds:7.2f} s{kilobytes >> 10:6} MB")


if __name__ == "__main__":
    show_growth()
