"""Tokens, dollars, latency, versions, TTL advice and the alert."""

import json
import random
from datetime import UTC, datetime

import genai_prices
import pytest

from tests.loopback import Answer, anthropic_reply
from tests.projects import MODEL, POLICY
from tests.report.fleet import START, Fleet, drop_markers


def test_totals_and_series_add_up_to_the_bills(shop):
    shop.ask(shop.deploy(), range(0, 86_400, 3000))
    shop.ask(shop.deploy("Q. " + POLICY, name="q"), range(86_400, 120_000, 5000))
    bills, report = shop.fleet.bills, shop.report()
    expected = {
        "requests": len(bills),
        "read_tokens": sum(bill.read for bill in bills),
        "write_tokens": sum(bill.written.get("1h", 0) for bill in bills),
        "uncached_tokens": sum(bill.uncached for bill in bills),
    }
    by_version = [row for it in report["prompts"] for row in it["series"]]
    for rows in ([report], report["prompts"], report["series"], by_version):
        assert {key: sum(row[key] for row in rows) for key in expected} == expected
    _, read, written, uncached = expected.values()
    assert report["hit_rate"] == pytest.approx(read / (read + written + uncached))
    assert report["spend_usd"] == pytest.approx((read * 0.1 + written * 4 + uncached * 2) / 1e6)
    assert report["uncached_usd"] == pytest.approx((read + written + uncached) * 2 / 1e6)
    assert report["saved_usd"] == pytest.approx(report["uncached_usd"] - report["spend_usd"])


@pytest.mark.parametrize(
    ("model", "hours", "tokens"),
    [
        # The price doubled at the turn of the year.
        ("google/gemini-3.8-flash", [0, 17 * 24, 18 * 24, 60 * 24], [9000]),
        # It doubles in peak hours.
        ("deepseek/deepseek-v4-pro", [0, 2, 5, 7, 24 * 5 + 2], [9000]),
        # Long prompts cost more.
        ("anthropic/claude-haiku-5-5", [0], [9000, 100_000, 100_001, 150_000]),
    ],
)
def test_each_request_has_the_price_of_its_time_and_size(shop, model, hours, tokens):
    shop.ask(shop.deploy(), [0])
    [record], lines, expected = shop.fleet.records(), [], 0
    for time in (datetime.fromtimestamp(START + hour * 3600, UTC) for hour in hours):
        for size in tokens:
            counts = {"input_tokens": size, "read_tokens": 5000, "write_tokens": 0}
            lines.append(json.dumps(record | counts | {"model": model, "time": time.isoformat()}))
            usage = genai_prices.Usage(input_tokens=size, cache_read_tokens=5000)
            provider, name = model.split("/")
            expected += genai_prices.calc_price(
                usage, name, provider_id=provider, genai_request_timestamp=time
            ).total_price
    shop.project.write("usage.jsonl", "\n".join(lines))
    assert shop.report()["spend_usd"] == pytest.approx(float(expected))


def test_a_batch_costs_half(shop):
    message = anthropic_reply(Answer(uncached=1_000_000))
    row = {"custom_id": "1", "result": {"type": "succeeded", "message": message}}
    shop.deploy().render(question="?").record(row)
    assert shop.report()["spend_usd"] == 1


def test_an_unknown_price_is_not_zero_and_can_be_given(shop):
    shop.ask(shop.deploy(model="vllm/mine"), [0, 60])
    report = shop.report()
    assert (report["spend_usd"], report["lost_usd"]) == (None, None)
    assert report["unpriced_models"] == ["vllm/mine"]
    assert '[prices."vllm/mine"]' in shop.run("usage.jsonl").stdout
    shop.project.write("promptc.toml", '[prices."vllm/mine"]\ninput = 1\nread = 0\n')
    assert shop.report()["spend_usd"] == pytest.approx(report["uncached_tokens"] / 1e6)


def test_latency_of_hits_against_misses(shop):
    prompt = shop.deploy()
    for at, seconds in ((0, 4), (60, 1), (120, 3), (180, None), (240, 2), (9000, 6)):
        shop.ask(prompt, [at], seconds=seconds)
    latency = shop.report()["latency"]
    assert (latency["hits"]["requests"], latency["hits"]["median_seconds"]) == (3, 2)
    assert (latency["misses"]["requests"], latency["misses"]["median_seconds"]) == (2, 5)


def test_a_canary_stands_beside_the_live_version_while_both_ran(shop):
    shop.deploy(name="p@1")
    shop.project.write("promptc.toml", '[labels.p]\nlive = "1"\n')
    live = shop.deploy(name="p@1")
    canary = shop.deploy("Try. " + POLICY, name="p@2")
    shop.project.write("promptc.toml", '[labels.p]\nlive = "1"\ncanary = "2"\n')
    shop.ask(live, range(0, 6000, 60), gateway=drop_markers)
    for at in range(6000, 9000, 60):
        shop.ask(live, [at], seconds=1)
        shop.ask(canary, [at, at + 1, at + 2, at + 3], seconds=2, gateway=drop_markers)
    [trial] = shop.report()["comparisons"]
    first, second = trial["versions"]
    assert (first["label"], first["requests"], first["median_seconds"]) == ("live", 50, 1)
    assert (second["label"], second["requests"], second["median_seconds"]) == ("canary", 200, 2)
    assert first["hit_rate"] > 0.95
    assert second["hit_rate"] == 0


@pytest.mark.parametrize(
    ("model", "ttl", "gap", "best"),
    [
        (MODEL, "5m", 900, "1h"),
        (MODEL, "1h", 30_000, "off"),
        (MODEL, "1h", 20, "5m"),
        (MODEL, "1h", 900, None),
        ("openai/gpt-6.2-sol", "30m", 7200, "12h"),
    ],
)
def test_ttl_advice_saves_what_it_says_when_it_is_followed(shop, model, ttl, gap, best):
    chance, at = random.Random(0), 0
    times = [at := at + chance.expovariate(1 / gap) for _ in range(60)]
    shop.ask(shop.deploy(header=f'[cache]\nbuild = "{ttl}"', model=model), times)
    before = shop.report()
    [advice] = before["ttls"]
    assert advice["changes"] == ({"build": best} if best else {})
    shop.fleet = Fleet(shop.project.root / "after.jsonl")
    shop.ask(shop.deploy(header=f'[cache]\nbuild = "{best or ttl}"', model=model), times)
    saved = before["spend_usd"] - shop.report("after.jsonl")["spend_usd"]
    assert advice["saves_usd"] == pytest.approx(saved, rel=0.03)


def test_ttl_advice_for_conversations_saves_what_it_says(shop):
    def play(name, header=""):
        shop.fleet = Fleet(shop.project.root / name)
        prompt = shop.deploy(header=header, history=True)
        for number in range(4):
            chat = prompt.start()
            for turn in range(8):
                request = chat.ask(question=f"{number} {POLICY[:3000]}")
                chat.add(shop.fleet.send(request, (number * 8 + turn) * 600))
        return shop.report(name)

    before, after = play("before.jsonl"), play("after.jsonl", '[cache]\nhistory = "1h"')
    [advice] = before["ttls"]
    assert advice["changes"] == {"history": "1h"}
    assert advice["reused_within"]["history"] == {"5m": 0, "1h": 1}
    assert advice["saves_usd"] == pytest.approx(before["spend_usd"] - after["spend_usd"], rel=0.03)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("--fail-under 0.4", 0),
        ("--fail-under 60%", 1),
        ("--fail-under 40", 0),
        ("--fail-under 0.9 --until 2026-12-14T00:20", 0),
        ("--fail-under 0.1 --since 2026-12-14T03:20+03:00", 1),
        ("--fail-under nan", 2),
        ("--fail-under 101", 2),
        ("--since yesterday", 2),
        ("--since 99999999999w", 2),
        ("--fail-under 0.1 --since 2040-01-01", 2),
        ("--fail-under 0.1 --prompt q", 2),
    ],
)
def test_the_alert(shop, arguments, code):
    prompt = shop.deploy()
    shop.ask(prompt, range(0, 1200, 60))
    shop.ask(prompt, range(1200, 2400, 60), gateway=drop_markers)
    result = shop.run("usage.jsonl", *arguments.split())
    assert result.exit_code == code, result.output
    assert ("Failed" in result.stdout) == (code == 1)


def test_a_selection_still_knows_what_came_before_it(shop):
    shop.ask(shop.deploy(), [0])
    shop.ask(shop.deploy(name="q"), [7200, 7260])
    for arguments in (["--prompt", "q@1"], ["--since", "2026-12-14T01:00"]):
        report = shop.report("usage.jsonl", *arguments)
        assert (report["requests"], [it["cause"] for it in report["misses"]]) == (2, ["expired"])


def test_since_takes_an_age(shop):
    prompt = shop.deploy()
    shop.ask(prompt, [-86_400 * 365 * 5])
    prompt.render(question="?").record(anthropic_reply(Answer()))
    assert shop.report("usage.jsonl", "--since", "1h")["requests"] == 1
