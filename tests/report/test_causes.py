"""Each miss gets its cause, on logs that the loader wrote and the simulated cache billed."""

import random
from datetime import UTC, datetime

import pytest

from promptc.analysis.simulator import Simulator
from tests.loopback import Answer, anthropic_reply
from tests.projects import POLICY
from tests.report.fleet import START, drop_markers

TENANT = POLICY + "{{ handbook }}", 'handbook = { type = "string", per = "tenant" }'


def seconds_of(time):
    return datetime.fromisoformat(time).timestamp() - START


def every(seconds, count, start=0):
    return range(start, start + seconds * count, seconds)


def test_a_healthy_log_has_only_its_first_write(shop):
    shop.ask(shop.deploy(), every(60, 50))
    report = shop.report()
    [miss] = report["misses"]
    assert (miss["cause"], miss["requests"]) == ("new-prefix", 1)
    assert miss["lost_tokens"] == shop.fleet.bills[0].written["1h"]
    assert report["drops"] == report["deploys"] == []


def test_a_deploy_is_a_drop_that_names_its_build(shop):
    shop.ask(shop.deploy(), every(60, 10))
    shop.ask(shop.deploy("New. " + POLICY), every(60, 10, 600))
    digest = shop.project.manifest()["prompts"]["p"]["versions"]["1"]["digest"]
    report = shop.report()
    [drop], [deploy] = report["drops"], report["deploys"]
    assert (drop["cause"], drop["build"], deploy["build"]) == ("new-prefix", digest, digest)
    assert seconds_of(drop["time"]) == seconds_of(drop["until"]) == 600
    assert f"build {digest[:8]} brought a new prefix" in shop.run("usage.jsonl").stdout


def test_a_deploy_that_keeps_the_prefix_is_no_miss(shop):
    shop.ask(shop.deploy(), every(60, 10))
    shop.ask(shop.deploy(header="max_tokens = 99"), every(60, 10, 600))
    report = shop.report()
    assert (report["missed_requests"], report["drops"], len(report["deploys"])) == (1, [], 1)


@pytest.mark.parametrize(
    ("model", "ttl"),
    [
        ("anthropic/claude-sonnet-5-6", 3600),
        ("openai/gpt-6.2-sol", 1800),
        ("openai/gpt-5.4", 1800),
        ("deepseek/deepseek-flash", 7200),
    ],
)
def test_a_gap_longer_than_the_ttl_is_expiry(shop, model, ttl):
    shop.ask(shop.deploy(model=model), [0, ttl - 1, 2 * ttl - 2, 3 * ttl, 3 * ttl + 1, 5 * ttl])
    assert shop.causes() == {"new-prefix": 1, "expired": 2}


def test_a_ttl_runs_from_the_start_of_a_request(shop):
    prompt = shop.deploy()
    shop.ask(prompt, [0], seconds=100)
    shop.ask(prompt, [3650], seconds=1)
    assert shop.causes() == {"new-prefix": 1, "expired": 1}


def test_a_short_prefix_is_too_short(shop):
    shop.ask(shop.deploy(POLICY[:600]), every(10, 5))
    [miss] = shop.report()["misses"]
    assert (miss["cause"], miss["requests"]) == ("too-short", 5)
    assert "512" in miss["detail"]


def test_caching_that_is_turned_off_misses_nothing(shop):
    shop.ask(shop.deploy(header='[cache]\nbuild = "off"'), every(10, 5))
    assert shop.causes() == {}


@pytest.mark.filterwarnings("ignore::promptc.CacheWarning")
@pytest.mark.parametrize(("per", "tick"), [("day", 1), ("day", 60), ("variant", 1), ("tenant", 1)])
def test_a_clock_is_a_value_that_keeps_changing(shop, per, tick):
    prompt = shop.deploy(POLICY + "{{ note }}", f'note = {{ type = "string", per = "{per}" }}')
    shop.ask(prompt, every(30, 40), lambda at: {"note": POLICY})
    shop.ask(prompt, every(30, 40, 1200), lambda at: {"note": f"{at // tick} {POLICY}"})
    report = shop.report()
    worst, [drop] = report["misses"][0], report["drops"]
    assert (worst["cause"], worst["inputs"]) == ("value-changing", ["note"])
    assert worst["requests"] == (40 if tick == 1 else 20)
    assert (drop["cause"], seconds_of(drop["time"]), drop["until"]) == (
        "value-changing",
        1200,
        None,
    )


@pytest.mark.parametrize("start", [0, 268, 274, 290])
def test_a_clock_is_found_in_a_log_of_one_minute(shop, start):
    prompt = shop.deploy(*TENANT)
    shop.ask(prompt, every(2, 12, start), lambda at: {"handbook": POLICY})
    shop.ask(prompt, every(2, 6, start + 24), lambda at: {"handbook": f"{at} {POLICY}"})
    assert shop.causes() == {"new-prefix": 1, "value-changing": 6}


def test_new_days_and_new_tenants_are_no_changing_values(shop):
    inputs = f'today = {{ type = "date", per = "day" }}\n{TENANT[1]}'
    prompt, chance = (
        shop.deploy(POLICY + "{{ today }}\n" + TENANT[0][-14:], inputs),
        random.Random(0),
    )

    def values(at):
        today = datetime.fromtimestamp(START + at, UTC).date()
        return {"today": today, "handbook": f"{int(30 ** chance.random())} {POLICY}"}

    shop.ask(prompt, every(1500, 400), values)
    assert shop.causes().keys() == {"new-prefix", "expired"}


def test_dropped_markers_are_expected_but_not_billed(shop):
    prompt = shop.deploy()
    shop.ask(prompt, every(60, 30))
    shop.ask(prompt, every(60, 20, 1800), gateway=drop_markers)
    shop.ask(prompt, every(60, 30, 3000))
    report = shop.report()
    [drop] = report["drops"]
    assert (drop["cause"], drop["requests"], drop["hit_rate"]) == ("not-billed", 20, 0)
    assert (seconds_of(drop["time"]), seconds_of(drop["until"])) == (1800, 2940)
    # Each lost the prefix, which cost $2 a million in place of $0.10.
    assert drop["lost_usd"] == pytest.approx(20 * shop.fleet.bills[1].read * 1.9e-6, rel=0.02)


def test_dropped_markers_are_not_taken_for_expiry_in_sparse_traffic(shop):
    shop.ask(shop.deploy(), every(7200, 6), gateway=drop_markers)
    assert shop.causes() == {"not-billed": 6}


def test_writing_again_and_again_is_not_billed(shop):
    prompt = shop.deploy()
    for at in every(60, 6):
        shop.ask(prompt, [at], cache=Simulator())
    assert shop.causes() == {"new-prefix": 1, "not-billed": 5}


@pytest.mark.parametrize("start", [0, 299])
def test_parallel_requests_on_a_cold_prefix_share_its_cause(shop, start):
    prompt = shop.deploy()
    for at in range(start, start + 4):
        shop.ask(prompt, [at], seconds=5, cache=Simulator())
    assert shop.causes() == {"new-prefix": 4}


@pytest.mark.parametrize("scale", [0.65, 1.4])
def test_a_poor_token_estimate_is_no_miss(shop, scale):
    prompt = shop.deploy()
    for _ in range(8):
        request = prompt.render(question="Why? " * 2000)
        expected = shop.project.load()["p"].render(question="").record(anthropic_reply(Answer()))
        size = int(expected.expected_tokens * scale)
        request.record(anthropic_reply(Answer(uncached=4000, read=size)))
    assert shop.causes() == {}


def test_the_providers_own_diagnosis_is_passed_on(shop):
    prompt = shop.deploy()
    shop.ask(prompt, [0])
    reply = anthropic_reply(Answer(uncached=3000))
    reply["diagnostics"] = {"cache_miss_reason": {"type": "system_changed"}}
    prompt.render(question="?").record(reply)
    assert "system_changed" in shop.run("usage.jsonl").stdout


@pytest.mark.parametrize("own_history", [False, True])
def test_a_conversation_that_pauses_loses_its_history(shop, own_history):
    prompt, history = shop.deploy(history=True), []
    chat = prompt.start()
    for at in (0, 60, 120, 1000, 1060):
        question = f"{at} {POLICY[:2000]}"
        if own_history:
            shop.fleet.send(prompt.render(history=history, question=question), at)
            history += [
                {"role": "user", "content": question},
                {"role": "assistant", "content": "."},
            ]
        else:
            chat.add(shop.fleet.send(chat.ask(question=question), at))
    [expired] = [it for it in shop.report()["misses"] if it["cause"] != "new-prefix"]
    bills = shop.fleet.bills
    assert (expired["cause"], expired["lifetime"], expired["requests"]) == ("expired", "history", 1)
    assert expired["lost_tokens"] == pytest.approx(bills[2].total - bills[3].read, rel=0.02)


def test_a_new_session_is_no_miss(shop):
    inputs = 'profile = { type = "string", per = "session" }'
    prompt = shop.deploy(POLICY + "{{ profile }}", inputs, history=True)
    for number in range(20):
        chat = prompt.start(profile=f"{number} {POLICY}")
        for turn in range(3):
            chat.add(shop.fleet.send(chat.ask(question="And?"), number * 100 + turn * 20))
    assert shop.causes() == {"new-prefix": 1}


def test_a_warm_up_is_paid_for_but_is_no_miss(shop):
    prompt = shop.deploy()
    shop.fleet.send(prompt.warmup(), 0)
    shop.ask(prompt, every(60, 3, 60))
    report = shop.report()
    assert (report["requests"], report["missed_requests"]) == (4, 0)
    assert report["write_tokens"] == shop.fleet.bills[0].written["1h"]


@pytest.mark.parametrize("seed", range(2))
def test_random_traffic_misses_where_the_simulator_wrote_and_has_no_drop(shop, seed):
    prompt, chance, at = shop.deploy(*TENANT), random.Random(seed), 0
    times = [at := at + chance.expovariate(1 / 400) for _ in range(300)]
    shop.ask(prompt, times, lambda at: {"handbook": f"{chance.randrange(6)} {POLICY}"})
    writes = [sum(bill.written.values()) for bill in shop.fleet.bills if bill.written]
    report = shop.report()
    assert {it["cause"]: it["requests"] for it in report["causes"]} == {
        "new-prefix": 6,
        "expired": len(writes) - 6,
    }
    assert sum(it["lost_tokens"] for it in report["causes"]) == sum(writes)
    assert report["drops"] == []


def test_two_incidents_in_a_row_are_two_drops(shop):
    prompt = shop.deploy(*TENANT)
    shop.ask(prompt, every(60, 40), lambda at: {"handbook": POLICY})
    shop.ask(prompt, every(60, 40, 2400), lambda at: {"handbook": f"{at} {POLICY}"})
    shop.ask(prompt, every(60, 40, 4800), lambda at: {"handbook": POLICY}, gateway=drop_markers)
    found = [(it["cause"], seconds_of(it["time"])) for it in shop.report()["drops"]]
    assert found == [("value-changing", 2400), ("not-billed", 4800)]


def test_longer_questions_lower_the_hit_rate_but_are_no_drop(shop):
    prompt = shop.deploy()
    for at in every(60, 40):
        shop.fleet.send(prompt.render(question=f"{at} " + POLICY * (at > 1200)), at)
    assert shop.report()["drops"] == []


def test_requests_within_one_millisecond_keep_their_order(shop):
    shop.ask(shop.deploy(), [0] * 10)
    shop.ask(shop.deploy("New. " + POLICY), [0] * 10)
    report = shop.report()
    assert (report["missed_requests"], [it["requests"] for it in report["drops"]]) == (2, [1])
