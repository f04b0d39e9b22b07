"""diff calls a breakpoint lost exactly when the simulated cache misses it."""

import random

import pytest

from promptc.analysis.simulator import Simulator
from promptc.providers.body_reader import read_body
from promptc.providers.models import LEVELS
from tests.diff.edits import (
    CONFIG,
    PARTIAL,
    PROMPT,
    edit,
    make_shop,
    report,
    tool,
    verdict,
    write_tools,
)
from tests.projects import MODEL

LONG = " ".join(f"Fact {n} holds." for n in range(400))
VALUES = {"today": "Monday", "org": "Acme", "customer": "Ada", "question": "Where is it?"}
LIFETIMES = {"today": "day", "org": "tenant", "customer": "session", "question": "request"}
SETTINGS = {
    MODEL: (
        "anthropic",
        ['speed = "fast"', 'tool_choice = { type = "none" }', "stop_sequences = ['x']"],
    ),
    "openai/gpt-6-sol": (
        "openai_responses",
        ["parallel_tool_calls = false", 'tool_choice = "none"'],
    ),
}


class Draft:
    """The sources of one prompt, which random edits change."""

    def __init__(self, chance):
        self.chance = chance
        self.model = chance.choice([MODEL, MODEL, "openai/gpt-6-sol"])
        self.api, self.settings = SETTINGS[self.model]
        self.params, self.description = set(), "A"
        self.tools = [tool("find", LONG, "a", "b")] * (chance.random() < 0.6)
        self.texts = {"en": "English.", "tr": "Turkish."}
        optional = ["{% cache %}", "Day: {{ today }}", "{% include lang %}", "Org: {{ org }}"]
        # Few enough that each breakpoint gets a marker, through which the cache is observed.
        chosen = sorted({chance.choice([2, 2, 2, 0]), chance.randrange(4)})
        self.lines = ["{% system %}", LONG]
        for index in chosen:
            self.lines += [f"Note {index}.", optional[index]]
        self.lines += ["Last note.", "{% endsystem %}", "{% user %}"]
        self.lines += ["Name: {{ customer }}"] * (len(chosen) < 2) + [
            "{{ question }}",
            "{% enduser %}",
        ]

    def edit(self):
        chance = self.chance
        line = chance.choice([n for n, text in enumerate(self.lines) if "{%" not in text])
        match chance.randrange(10):
            case 0 | 1:
                self.lines[line] += chance.choice([" ", " More.", "\xa0", "\nAnother line."])
            case 2:
                self.lines[line] = chance.choice(["{# Why. #}", "Well. "]) + self.lines[line]
            case 3 | 4:
                self.texts[chance.choice(["en", "tr"])] += " Please."
            case 5:
                self.params ^= {chance.choice(self.settings)}
            case 6:
                self.description += "B"
            case 7 if self.tools:
                self.tools[0] = tool(chance.choice(["find", "seek"]), LONG, *chance.sample("ab", 2))
            case 8 if self.tools and self.model == MODEL:
                search = {"type": "web_search_20250305", "name": "web_search"}
                rare = {**tool("rare", "Rare."), "defer_loading": True}
                self.tools[1:] = [chance.choice([search, rare])]
            case _:
                self.lines.insert(line + 1, "Inserted.")

    def write(self, project):
        project.write("promptc.toml", CONFIG.replace(MODEL, self.model))
        write_tools(project, self.tools)
        for name, text in self.texts.items():
            project.write(f"prompts/{name}", text + "\n")
        header = [
            f'description = "{self.description}"',
            *['tools = ["tools.json"]'] * bool(self.tools),
        ]
        header += [f"[params.{self.api}]", *sorted(self.params)]
        header += ["[inputs]", 'lang = { choices = ["en", "tr"] }']
        header += [
            f'{name} = {{ type = "string", per = "{per}" }}' for name, per in LIFETIMES.items()
        ]
        project.prompt("\n".join(self.lines), "\n".join(header))
        return project.load()["p"]


@pytest.mark.parametrize("seed", range(150))
def test_lost_exactly_when_missed(project, seed):
    draft = Draft(random.Random(seed))
    old = draft.write(project)
    for _ in range(draft.chance.randint(1, 2)):
        draft.edit()
    new = draft.write(project)
    verdicts = report(project)["prompts"]

    for lang in ("en", "tr"):
        cache = Simulator(draft.model)
        before, after = (it.render(lang=lang, **VALUES).to(draft.api) for it in (old, new))
        markers = len(cache.send(before).hits)
        billed = cache.send(after, at=1)
        points = [it for it in verdicts[0]["breakpoints"] if it["cached"]] if verdicts else []
        survives = [
            it["state"] != "lost" or (bool(it["variants"]) and {"lang": lang} not in it["variants"])
            for it in points
        ]
        assert list(billed.hits) == (survives if verdicts else [True] * markers)
        if not all(survives):
            missed = list(read_body(after).breakpoints())[survives.index(False)]
            level = read_body(after).blocks[missed].level
            assert verdicts[0]["burns"] in LEVELS[: LEVELS.index(level) + 1]


def replayed(project, model, change, **more):
    """The verdict on a change, and the tokens that one request reads without it and with it."""
    make_shop(project, CONFIG.replace(MODEL, model))
    cache, values = Simulator(model), {"lang": "en", "customer": "Ada", "question": "Hi", **more}
    before = project.load()["p"].render(**values).to()
    cache.send(before)
    warm = cache.send(before, at=1).read
    edit(project, *change)
    after = project.load()["p"].render(**values).to()
    return verdict(project), warm, cache.send(after, at=2).read


@pytest.mark.parametrize("rule", [0, 20, 75, 129])
@pytest.mark.parametrize("model", [MODEL, "openai/gpt-5.4", "deepseek/deepseek-flash"])
def test_the_kept_tokens_are_those_that_the_cache_reads(project, model, rule):
    found, _, read = replayed(project, model, (PARTIAL, f"Rule {rule}:", "Law:"))
    # An automatic cache matches in steps of up to 128 tokens.
    assert found["kept_tokens"] == pytest.approx(read, abs=128)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("talking to", "speaking to"),
        ("A shop.", "A store."),
        ("Question:", "Q:"),
        ("[inputs]", '[params.anthropic]\ntool_choice = { type = "none" }\n[inputs]'),
        ("[inputs]", "max_tokens = 9\n[inputs]"),
    ],
)
def test_conversations_are_hit_exactly_when_their_history_is_not_read(project, old, new):
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": LONG}]
    found, warm, read = replayed(project, MODEL, (PROMPT, old, new), history=history)
    assert found["hits_conversations"] == (warm - read > 1000)
