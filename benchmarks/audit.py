"""Times `promptc audit` on 1 GB logs beside `json.loads` of their lines, and takes its memory.

    python -m benchmarks audit

Each side runs as a new process, start-up included, and the fastest of a few runs counts. The logs
are simulated: 50 conversations at a time, with times and usage, in Anthropic's form.
"""

import json
import random
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.builds import RUNS, prose, run

MEGABYTES = 1000
MEMORY_MB = 500
AT_ONCE = 50
PEER = "import json\nfor line in open('log.jsonl', 'rb'): json.loads(line)"
# Findings are no failure here, but a wrong count of them is.
OURS = """
import io, re, sys
from promptc.cli.main import main
sys.stdout = io.StringIO()
main.main(["audit", "log.jsonl"], standalone_mode=False)
misses = re.search(r"(?m)^(No|[\\d,]+) miss", sys.stdout.getvalue())[1]
assert misses.replace("No", "0").replace(",", "") == sys.argv[1], misses
"""
MARKER = {"cache_control": {"type": "ephemeral"}}


class Traffic(NamedTuple):
    name: str
    system_lines: int
    tools: int
    turn_lines: int
    most_turns: int
    # One conversation in so many has a clock in its system text; 0 for none.
    clocked: int = 0


TRAFFIC = (
    Traffic("agent, 1 in 20 with a clock", 200, tools=20, turn_lines=12, most_turns=40, clocked=20),
    Traffic("support chat", 500, tools=5, turn_lines=2, most_turns=8),
    Traffic("short chat", 80, tools=0, turn_lines=2, most_turns=8),
    Traffic("one-shot RAG", 200, tools=0, turn_lines=150, most_turns=1),
    Traffic("support chat, all with a clock", 500, tools=5, turn_lines=2, most_turns=8, clocked=1),
)


def write_log(path: Path, traffic: Traffic, size: int) -> int:
    """Gives the number of misses that it has put in."""
    rng = random.Random(0)
    system, lines = prose(rng, traffic.system_lines), prose(rng, 20_000).splitlines(keepends=True)
    properties = {name: {"type": "string", "description": prose(rng, 1)} for name in "abc"}
    schema = {"type": "object", "properties": properties, "required": ["a"]}
    tools = [
        {"name": f"tool_{n}", "description": prose(rng, 3), "input_schema": schema}
        for n in range(traffic.tools)
    ]

    def text(count: int) -> dict[str, Any]:
        return {"type": "text", "text": "".join(rng.choices(lines, k=count))}

    def conversation(clocked: bool) -> Iterator[tuple[bool, list[Any]]]:
        messages = [{"role": "user", "content": [text(traffic.turn_lines)]}]
        for _ in range(rng.randint(1, traffic.most_turns)):
            last = {"role": "user", "content": [messages[-1]["content"][0] | MARKER]}
            yield clocked, [*messages[:-1], last]
            said, answer = [text(2)], text(traffic.turn_lines)
            if traffic.tools > 5:
                call = f"toolu_{rng.getrandbits(64):x}"
                said.append({"type": "tool_use", "id": call, "name": "tool_0", "input": {"a": "b"}})
                answer = {"type": "tool_result", "tool_use_id": call, "content": answer["text"]}
            messages += [
                {"role": "assistant", "content": said},
                {"role": "user", "content": [answer]},
            ]

    talks: list[Iterator[Any]] = [iter(())] * AT_ONCE
    time, misses, started, written = datetime(2027, 1, 5, tzinfo=UTC), 0, 0, 0
    with path.open("w") as file:
        while written < size:
            slot = rng.randrange(AT_ONCE)
            if not (step := next(talks[slot], None)):
                started += 1
                talks[slot] = conversation(bool(traffic.clocked) and not started % traffic.clocked)
                continue
            (clocked, messages), time = step, time + timedelta(milliseconds=100)
            misses += clocked and written > 0
            now = f"Now: {time.isoformat(timespec='milliseconds')}\n" * clocked
            request = {
                "model": "claude-sonnet-5-6",
                "max_tokens": 1024,
                "tools": tools,
                "system": [{"type": "text", "text": now + system, **MARKER}],
                "messages": messages,
            }
            tokens, fresh = len(json.dumps(request)) // 3, len(json.dumps(messages[-2:])) // 3
            read = 0 if clocked or not written else tokens - fresh
            usage = {
                "input_tokens": 3,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": tokens - read,
                "output_tokens": 60,
            }
            response = {
                "type": "message",
                "role": "assistant",
                "content": [text(2)],
                "usage": usage,
            }
            line = {"time": time.isoformat(), "request": request, "response": response}
            written += file.write(json.dumps(line) + "\n")
    return misses


def measure(megabytes: int = MEGABYTES) -> Iterator[tuple[str, str, float, float, float]]:
    """Rows of the work, the peer, its seconds, promptc's seconds and the target ratio."""
    for traffic in TRAFFIC:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name, "logs")
            folder.mkdir()
            misses = write_log(folder / "log.jsonl", traffic, megabytes * 10**6)
            sides = (("-c", PEER), ("-c", OURS, str(misses)))
            # In turns, so that both sides meet the same load on the machine.
            runs = [[run(folder, *side) for side in sides] for _ in range(RUNS)]
        (theirs, _), (ours, _) = map(min, zip(*runs, strict=True))
        memory = max(kilobytes for _, (_, kilobytes) in runs) * 1024 // 10**6
        if memory >= MEMORY_MB:
            raise SystemExit(f"audit took {memory} MB on {traffic.name}")
        work = f"audit, {megabytes:,} MB, {traffic.name} (in {memory} MB)"
        yield work, "json.loads", theirs, ours, 1 / 3
