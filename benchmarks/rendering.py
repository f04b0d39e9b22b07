"""Times the loader beside its fastest peer, in one run, on output that is checked to be equal.

Run it as `python -m benchmarks rendering`. PROMPTC_CORPUS adds the real templates and tools.
"""

import copy
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import jinja2
import mako.template
import minijinja

import promptc

MODEL = "claude-sonnet-5-6"
ROUNDS = 15

INPUTS = '[inputs]\nname = "string"\nplan = "string"\nquestion = "string"\n'
VALUES = {"name": "Ada Lovelace", "plan": "Gold", "question": "Where is my order of 3 January?"}
TURN = "Customer: {{ name }}\nPlan: {{ plan }}\nQuestion: {{ question }}"
MAKO_TURN = "Customer: ${name}\nPlan: ${plan}\nQuestion: ${question}"
LOOP = "{% for d in documents %}<doc title='{{ d.title }}'>{{ d.text }}</doc>\n{% endfor %}"
MAKO_LOOP = "% for d in documents:\n<doc title='${d['title']}'>${d['text']}</doc>\n% endfor\n"
DOCUMENTS = [{"title": f"Note {n}", "text": f"Fact {n} holds here. " * 12} for n in range(20)]


def policy(size):
    rules = (f'Rule {n}: answer "billing" questions politely, and cite it.\n' for n in range(size))
    return "".join(rules)[: size - 1] + "."


def source(system, turn, header=INPUTS, history=""):
    body = f"{{% system %}}{system}{{% endsystem %}}{history}{{% user %}}{turn}{{% enduser %}}"
    return f"+++\n{header}\n+++\n{body}"


def build(folder, files):
    (folder / "prompts").mkdir(parents=True, exist_ok=True)
    (folder / "promptc.toml").write_text(f'model = "anthropic/{MODEL}"\n')
    for name, text in files.items():
        (folder / "prompts" / name).write_bytes(text.encode())
    command = [sys.executable, "-m", "promptc", "build"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return promptc.load(folder / "build")


def race(ours, peers, seconds=0.01):
    """The fastest peer's name and time, and ours: each the best of many short turns."""
    timers = {name: timeit.Timer(work) for name, work in {**peers, None: ours}.items()}
    # The first calls prepare what later ones reuse, for every runner.
    counts = {name: 1 + int(seconds * 3 / min(t.repeat(3, 3))) for name, t in timers.items()}
    best = dict.fromkeys(timers, float("inf"))
    for _ in range(ROUNDS):
        for name, timer in timers.items():
            best[name] = min(best[name], timer.timeit(counts[name]) / counts[name])
    fastest = min(peers, key=best.get)
    return fastest, best[fastest], best[None]


def request(system, turn):
    """What an application without promptc would write by hand."""
    marker = {"type": "ephemeral", "ttl": "1h"}
    return {
        "model": MODEL,
        "max_tokens": 4096,
        "system": [{"type": "text", "text": system, "cache_control": marker}],
        "messages": [{"role": "user", "content": [{"type": "text", "text": turn}]}],
    }


def one_message(text):
    content = [{"type": "text", "text": text}]
    return {"model": MODEL, "max_tokens": 4096, "messages": [{"role": "user", "content": content}]}


def rendering(folder):
    """Each peer builds the same request. Jinja2 and Mako keep the system text, rendered once."""
    looped = INPUTS + 'documents = "list"'
    for work, size, loops, target in (
        ("48 KB prompt, 3 inputs", 48_000, False, 4),
        ("1 KB prompt, 3 inputs", 1_000, False, 1.5),
        ("1 KB prompt, loop over 20 documents", 1_000, True, 2),
    ):
        system, turn = policy(size), LOOP * loops + TURN
        values = VALUES | ({"documents": DOCUMENTS} if loops else {})
        text = source(system, turn, looped if loops else INPUTS)
        prompt = build(folder / work, {"p.prompt.j2": text})["p"]
        yield (
            work,
            *_race_engines(prompt, system, turn, MAKO_LOOP * loops + MAKO_TURN, values),
            target,
        )


def _race_engines(prompt, system, turn, mako_turn, values):
    jinja, other = jinja2.Template(turn), mako.template.Template(mako_turn)
    mini = minijinja.Environment(templates={"system": system, "turn": turn})
    peers = {
        "Jinja2": lambda: request(system, jinja.render(**values)),
        "Mako": lambda: request(system, other.render(**values)),
        "MiniJinja": lambda: request(
            mini.render_template("system"), mini.render_template("turn", **values)
        ),
    }
    result = race(lambda: prompt.render(**values).anthropic(), peers)
    assert all(peer() == prompt.render(**values).anthropic() for peer in peers.values())
    return result


def real_templates(folder, corpus):
    """Each template that writes anything, against the faster peer that renders it rightly."""
    results = []
    for project in ("holmesgpt", "openhands"):
        templates = corpus / project / "templates"
        cases = json.loads((corpus / project / "cases.json").read_bytes())
        shutil.copytree(templates, folder / project / "prompts", copy_function=shutil.copyfile)
        (folder / project / "prompts").chmod(0o755)
        files = {f"p{n}.prompt.j2": _with_header(case, templates) for n, case in enumerate(cases)}
        prompts = build(folder / project, files)
        jinja = jinja2.Environment(loader=jinja2.FileSystemLoader(templates), auto_reload=False)
        mini = minijinja.Environment(loader=minijinja.load_from_path(str(templates)))
        for number, case in enumerate(cases):
            pairs = [
                (v, e) for v, e in zip(case["inputs"], case["expected"], strict=True) if e.strip()
            ]
            if pairs:
                results.append(
                    _race_template(prompts[f"p{number}"], jinja, mini, case["name"], pairs)
                )
    names, theirs, ours = zip(*results, strict=True)
    work = f"{len(results)} real templates, geometric mean"
    yield work, " or ".join(sorted(set(names))), geometric_mean(theirs), geometric_mean(ours), 2


def _with_header(case, templates):
    lines = ['allow = ["stranded-text"]', "[jinja]", 'undefined = "lenient"', "[inputs]"]
    for name in case["names"]:
        choices = case["choices"].get(name)
        kind = f"choices = {json.dumps(choices)}" if choices else 'type = "any"'
        lines.append(f"{name} = {{ {kind}, optional = true }}")
    return "+++\n" + "\n".join(lines) + "\n+++\n" + (templates / case["name"]).read_bytes().decode()


def _race_template(prompt, jinja, mini, name, pairs):
    rows, expected = map(list, zip(*pairs, strict=True))
    template = jinja.get_template(name)
    engines = {"Jinja2": template.render, "MiniJinja": partial(mini.render_template, name)}
    try:
        if [engines["MiniJinja"](**row) for row in rows] != expected:
            del engines["MiniJinja"]
    except minijinja.TemplateError:
        del engines["MiniJinja"]
    peers = {
        peer: lambda render=render: [one_message(render(**row)) for row in rows]
        for peer, render in engines.items()
    }

    def ours():
        return [prompt.render(**row).anthropic() for row in rows]

    fastest, their_seconds, our_seconds = race(ours, peers, 0.002)
    sent = ["".join(block["text"] for block in body["messages"][0]["content"]) for body in ours()]
    assert sent == [template.render(**row) for row in rows] == expected
    return fastest, their_seconds / len(rows), our_seconds / len(rows)


def against_deepcopy(work, write):
    body = write()
    result = race(write, {"copy.deepcopy": lambda: copy.deepcopy(body)})
    assert write() == body
    return (work, *result, 5)


def tools(folder, corpus):
    files = {
        "p.prompt.j2": source(policy(48_000), TURN, f'tools = ["tools.json"]\n{INPUTS}'),
        "tools.json": (corpus / "github-mcp/tools.json").read_bytes().decode(),
    }
    prompt = build(folder / "tools", files)["p"]
    yield against_deepcopy("117 tools", lambda: prompt.render(**VALUES).anthropic())


def histories(folder):
    """Every fourth turn calls a tool."""
    text = source(policy(48_000), TURN, history="{% history %}")
    chat = (prompt := build(folder / "chat", {"p.prompt.j2": text})["p"]).start()
    for number in range(200):
        chat.ask(**VALUES)
        if number % 4 == 0:
            call = {
                "type": "tool_use",
                "id": f"c{number}",
                "name": "look",
                "input": {"order": number},
            }
            chat.add({"role": "assistant", "content": [call]})
            chat.add_tool_result(call["id"], "shipped")
        chat.add({"role": "assistant", "content": [{"type": "text", "text": policy(300)}]})
    history = chat.fork().ask(**VALUES).anthropic()["messages"][:-1]
    yield against_deepcopy(
        "200 turns, history=", lambda: prompt.render(history=history, **VALUES).anthropic()
    )
    yield against_deepcopy("200 turns, Conversation", lambda: chat.fork().ask(**VALUES).anthropic())


def run(arguments, folder):
    # As after an install, every runner has its bytecode compiled and its output buffered.
    environment = {name: value for name, value in os.environ.items() if name[:6] != "PYTHON"}
    command = [sys.executable, "-X", f"pycache_prefix={folder.parent / 'bytecode'}", *arguments]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE)
    return time.perf_counter() - start, done.stdout


def cold_start(folder):
    folder = folder / "cold"
    build(folder, {"p.prompt.j2": source(policy(48_000), TURN)})
    (folder / "whole.j2").write_text(f"{policy(48_000)}\n\n{TURN}")
    scripts = (
        "print()",
        "import minijinja\n"
        "templates = minijinja.Environment(templates={'p': open('whole.j2').read()})\n"
        f"print(templates.render_template('p', **{VALUES}))",
        "import promptc\n"
        f"request = promptc.load('build')['p'].render(**{VALUES})\n"
        "request.anthropic()\n"
        "print(request.text)",
    )
    rounds = [[run(["-c", script], folder) for script in scripts] for _ in range(2 * ROUNDS)]
    (bare, _), (theirs, expected), (ours, text) = map(min, zip(*rounds, strict=True))
    assert text == expected
    yield "New process: import, load, first render", "MiniJinja", theirs - bare, ours - bare, 1


def recording(folder):
    """The target is a cost of at most twice the peer's."""
    folder = folder / "record"
    build(folder, {"p.prompt.j2": source(policy(48_000), TURN)})
    prompts = promptc.load(folder / "build", usage=promptc.UsageLog(folder / "ours.jsonl"))
    sent = prompts["p"].render(**VALUES)
    sent.anthropic()
    reply = {"usage": {"input_tokens": 30, "cache_read_input_tokens": 15_000, "output_tokens": 90}}
    record = dict(sent.record(reply, seconds=1.5))

    def append():
        with (folder / "theirs.jsonl").open("a") as log:
            log.write(json.dumps(record) + "\n")

    result = race(lambda: sent.record(reply, seconds=1.5), {"json.dumps and append": append})
    ours, theirs = (
        (folder / f"{name}.jsonl").read_text().partition("\n")[0] for name in ("ours", "theirs")
    )
    assert json.loads(ours) == json.loads(theirs)
    yield ("request.record to a UsageLog", *result, 0.5)


def measure():
    """Yields (work, peer, the peer's seconds, promptc's seconds, the target for their ratio)."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from rendering(folder)
        if corpus := os.environ.get("PROMPTC_CORPUS"):
            yield from real_templates(folder, Path(corpus))
            yield from tools(folder, Path(corpus))
        else:
            print("PROMPTC_CORPUS is not set: no real templates or tools", file=sys.stderr)
        for rows in (histories, cold_start, recording):
            yield from rows(folder)
