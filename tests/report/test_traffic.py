"""`cost` and `diff` take their traffic from a log, and then agree with its bill."""

import json
import random

import pytest

from tests.projects import POLICY

DAY = 86_400


def run(shop, *arguments):
    result = shop.project.run(*arguments, "--format", "json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def assert_forecast_matches_the_bill(shop, days):
    report, cost = shop.report(), run(shop, "cost", "p", "--usage", "usage.jsonl")
    assert cost["requests_per_day"] * days == pytest.approx(report["requests"], rel=0.03)
    assert cost["uncached_usd_per_day"] * days == pytest.approx(report["uncached_usd"], rel=0.05)
    assert cost["cached_usd_per_day"] * days == pytest.approx(report["spend_usd"], rel=0.1)
    assert any("usage.jsonl" in assumption for assumption in cost["assumptions"])


def test_cost_finds_the_tenants_and_their_sizes(shop):
    inputs, chance = 'handbook = { type = "string", per = "tenant" }', random.Random(0)
    prompt = shop.deploy(POLICY + "{{ handbook }}", inputs, "[traffic]\nrequests_per_day = 9e6")
    for at in sorted(chance.uniform(0, 3 * DAY) for _ in range(500)):
        handbook = f"{int(12 ** chance.random())} {POLICY * 2}"
        shop.fleet.send(prompt.render(handbook=handbook, question=POLICY[:1500]), at)
    assert_forecast_matches_the_bill(shop, 3)


def test_cost_finds_the_turns_and_pauses_of_conversations(shop):
    inputs, chance = 'profile = { type = "string", per = "session" }', random.Random(0)
    prompt = shop.deploy(POLICY + "{{ profile }}", inputs, history=True)
    for number in range(72):
        chat, at = prompt.start(profile=f"{number} {POLICY[:3000]}"), number * DAY / 72
        for _ in range(chance.choice((1, 2, 6))):
            chat.add(shop.fleet.send(chat.ask(question=POLICY[:900]), at))
            at += chance.choice((20, 20, 20, 400))
    assert_forecast_matches_the_bill(shop, 1)


def test_flags_win_and_a_bare_prefix_gets_the_whole_logs_rate(shop):
    shop.ask(shop.deploy(), range(0, DAY, 864))
    usage = "--usage", "usage.jsonl"
    assert run(shop, "cost", "p", *usage, "--requests-per-day", "7")["requests_per_day"] == 7
    assert run(shop, "cost", "--prefix-tokens", "9000", *usage)["requests_per_day"] == 100


def test_a_log_without_the_prompt_or_without_a_length_is_refused(shop):
    shop.deploy()
    other = shop.deploy(name="q")
    for at, said in ((0, "covers no time"), (60, "no request for p, only for q")):
        shop.ask(other, [at])
        result = shop.project.run("cost", "p", "--usage", "usage.jsonl")
        assert (result.exit_code, said in result.stderr) == (2, True)


def test_diff_prices_a_change_at_the_logged_rate(shop):
    shop.ask(shop.deploy(), range(0, DAY, 432))
    shop.deploy(name="absent")
    for name in ("p", "absent"):
        path = shop.project.root / f"prompts/{name}.prompt.j2"
        path.write_text(path.read_text().replace("[inputs]", '[cache]\nbuild = "off"\n[inputs]'))
    logged = run(shop, "diff", "--usage", "usage.jsonl")
    by_ref = {it["ref"]: it["recurring_usd_per_day"] for it in logged["prompts"]}
    lost = 200 * shop.fleet.bills[1].read * 1.9e-6
    assert by_ref == {"p@1": pytest.approx(lost, rel=0.02), "absent@1": None}
    assert any("absent@1" in assumption for assumption in logged["assumptions"])


def test_a_version_that_goes_live_gets_the_traffic_of_the_one_it_replaces(shop):
    shop.deploy(name="p@1")
    shop.project.write("promptc.toml", '[labels.p]\nlive = "1"\n')
    live, canary = shop.deploy(name="p@1"), shop.deploy(header='[cache]\nbuild = "off"', name="p@2")
    for number, at in enumerate(range(0, DAY, 432)):
        shop.ask(live if number % 10 else canary, [at])
    rates = (run(shop, "cost", ref, "--usage", "usage.jsonl") for ref in ("p", "p@1", "p@2"))
    assert [it["requests_per_day"] for it in rates] == [200, 180, 20]
    shop.project.write("promptc.toml", '[labels.p]\nlive = "2"\n')
    [moved] = run(shop, "diff", "--usage", "usage.jsonl")["prompts"]
    lost = 200 * shop.fleet.bills[2].read * 1.9e-6
    assert moved["recurring_usd_per_day"] == pytest.approx(lost, rel=0.02)
