"""Simulates a week of the example prompts' usage, with a deploy and two incidents in it.

python -m benchmarks.usage_week FILE [CONVERSATIONS_PER_DAY]
"""

import heapq
import math
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import promptc
from benchmarks.traffic import prose
from promptc.analysis.arrivals import DAY_SECONDS
from promptc.analysis.prices import Billed
from promptc.project.build import compile_project
from promptc.project.config import find_project
from promptc.project.output import write_build
from tests.report.fleet import Fleet, drop_markers

REPOSITORY = Path(__file__).parent.parent
DAYS = 7
# In days. A policy is edited; a gateway drops markers; a clock gets into a tenant's name.
DEPLOY, OUTAGE, CLOCK = 1.6, (3.45, 3.8), 5.4


class Week:
    def __init__(self, path: Path, folder: Path) -> None:
        self.fleet, self.chance = Fleet(path), random.Random(0)
        shutil.copytree(REPOSITORY / "prompts", folder / "prompts")
        shutil.copy(REPOSITORY / "promptc.toml", folder)
        self.builds = []
        for _ in range(2):
            project = find_project(folder)
            write_build(project, compile_project(project))
            prompts = promptc.load(folder / "build", usage=self.fleet.sink)
            refs = ("support@live", "support@canary", "tenant", "evals/grade")
            self.builds.append({ref: prompts[ref] for ref in refs})
            with (folder / "prompts/partials/policy.md").open("a") as policy:
                policy.write("Gift cards cannot be returned.\n")

    def play(self, conversations_per_day: float) -> None:
        waiting, at = [], 0.0
        while (at := at + self.chance.expovariate(2 * conversations_per_day)) < DAYS:
            # Busiest in the afternoon.
            if self.chance.random() < 0.5 - 0.4 * math.cos(2 * math.pi * (at - 0.1)):
                waiting.append((at * DAY_SECONDS, len(waiting), self._conversation(at)))
        while waiting:
            at, number, conversation = heapq.heappop(waiting)
            if turn := next(conversation, None):
                chat, request = turn
                broken = request._linked.artifact.name == "support"
                broken &= OUTAGE[0] < at / DAY_SECONDS < OUTAGE[1]
                reply = self.fleet.send(request, at, self._latency, broken and drop_markers)
                if chat:
                    chat.add(reply)
                pause = self.chance.expovariate(1 / self.chance.choice((40, 40, 40, 600)))
                heapq.heappush(waiting, (at + 5 + pause, number, conversation))

    def _conversation(self, day: float) -> Iterator[tuple[Any, Any]]:
        chance, prompts = self.chance, self.builds[day > DEPLOY]
        person, kind = {"name": f"Person {chance.getrandbits(32)}"}, chance.random()
        if kind < 0.15:
            yield None, prompts["evals/grade"].render(question=self._text(), answer=self._text())
        elif kind < 0.35:
            number = int(12 ** chance.random())
            name = f"Organisation {number}" + (f" ({day:.6f})" if day > CLOCK else "")
            inputs = {"organisation": name, "handbook": prose(5000, number), "user": person}
            yield None, prompts["tenant"].render(**inputs, question=self._text())
        else:
            prompt = prompts["support@canary" if day > 4 and kind > 0.88 else "support@live"]
            lang, today = chance.choice(("en", "tr")), date(2026, 12, 14 + int(day))
            chat = prompt.start(lang=lang, customer=person)
            for _ in range(chance.choice((1, 2, 3, 4, 8))):
                yield chat, chat.ask(today=today, question=self._text())

    def _text(self) -> str:
        return prose(self.chance.uniform(40, 240), self.chance.getrandbits(32))

    def _latency(self, billed: Billed) -> float:
        return round((0.6 + (billed.total - billed.read) / 4000) * self.chance.uniform(0.7, 1.5), 3)


def write_week(path: Path, conversations_per_day: float = 1000) -> None:
    path.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        Week(path, Path(folder)).play(conversations_per_day)


if __name__ == "__main__":
    write_week(Path(sys.argv[1]), *map(float, sys.argv[2:3]))
