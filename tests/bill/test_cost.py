import contextlib
import json

import pytest
from click.testing import CliRunner

from promptc.cli.main import main
from tests.projects import MODEL, POLICY

SIMPLE = "{% system %}\n" + POLICY + "{% endsystem %}{% user %}{{ question }}{% enduser %}"
QUESTION = '[inputs]\nquestion = "string"\n'


@pytest.fixture
def cost(tmp_path):
    """Runs the command where there is no project."""

    def run(flags, model=MODEL):
        with contextlib.chdir(tmp_path):
            arguments = ["cost", "--model", model, *flags.split()]
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        return json.loads(result.stdout) if "json" in flags else result

    return run


def forecast(project, *arguments):
    return json.loads(project.run("cost", "p", "--format", "json", *arguments).stdout)


def test_a_forecast_from_flags_alone(cost):
    flags = "--prefix-tokens 12000 --requests-per-day 40000 --hit-rate 0.95 --ttl 5m"
    bill = cost(f"{flags} --format json", "anthropic/claude-sonnet-4-6")
    assert (bill["uncached_usd_per_day"], bill["cached_usd_per_day"]) == (1440.0, 226.8)
    assert (bill["hit_rate"], bill["cached_usd_per_month"]) == (0.95, 6804.0)
    text = cost(flags, "anthropic/claude-sonnet-4-6").stdout
    assert "$1,440.00" in text and "$226.80" in text


@pytest.mark.parametrize(
    ("model", "rate"), [("sonnet-4-6", 0.1), ("sonnet-5-6", 0.05), ("fable-5-2", 0.025)]
)
def test_each_read_rate(cost, model, rate):
    flags = "--prefix-tokens 9000 --requests-per-day 1000 --hit-rate 0.9 --ttl 1h --format json"
    bill = cost(flags, f"anthropic/claude-{model}")
    share = bill["cached_usd_per_day"] / bill["uncached_usd_per_day"]
    assert share == pytest.approx(0.9 * rate + 0.1 * 2)
    assert bill["break_even_requests"] == 3
    assert bill["break_even_hit_rate"] == pytest.approx(1 / (2 - rate))


@pytest.mark.parametrize(
    ("requests", "ttl", "warming"), [(0.5, "off", False), (6, "off", True), (100, "1h", True)]
)
def test_the_best_ttl_and_warming_follow_the_traffic(cost, requests, ttl, warming):
    bill = cost(f"--prefix-tokens 12000 --requests-per-day {requests} --format json")
    assert (bill["best_ttl"], bill["warming"]["pays"]) == (ttl, warming)
    assert ("Turn caching off" in " ".join(bill["advice"])) == (ttl == "off")


def test_a_busy_prompt_needs_no_warming_and_no_change(cost):
    bill = cost("--prefix-tokens 12000 --requests-per-day 40000 --format json")
    assert (bill["best"]["changes"], bill["warming"]["pays"]) == ({}, False)


def test_a_tiny_prefix_saves_nothing_at_any_hit_rate(cost):
    bill = cost("--prefix-tokens 300 --requests-per-day 40000 --hit-rate 0.9 --format json")
    assert bill["cached_usd_per_day"] == bill["uncached_usd_per_day"] == 24
    assert bill["hit_rate"] == 0
    assert "Too short" in bill["advice"][0]


def test_an_automatic_cache_has_no_write_premium(cost):
    flags = "--prefix-tokens 12800 --requests-per-day 100 --hit-rate 0.5 --format json"
    assert cost(flags, "openai/gpt-5.4")["cached_usd_per_day"] == 1.76


def test_an_unknown_price_is_never_zero(cost):
    flags = "--prefix-tokens 12000 --requests-per-day 10"
    bill = cost(f"{flags} --format json", "anthropic/claude-sonnet-99")
    assert bill["uncached_usd_per_day"] is bill["cached_usd_per_month"] is None
    text = cost(flags, "anthropic/claude-sonnet-99").stdout
    assert "unknown" in text and "[prices." in text and "$" not in text


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--requests-per-day 5", "--prefix-tokens"),
        ("--prefix-tokens 5000", "--requests-per-day"),
        ("--prefix-tokens 5000 --requests-per-day nan", "--requests-per-day"),
        ("--prefix-tokens 5000 --requests-per-day 5 --hit-rate 95", "--hit-rate"),
    ],
)
def test_a_missing_or_wrong_flag_is_named(cost, flags, named):
    result = cost(flags)
    assert result.exit_code == 2 and named in result.stderr


def test_a_prompt_is_priced_with_the_projects_traffic_and_prices(project):
    prices = f'[prices."{MODEL}"]\ninput = 10\nread = 1'
    traffic = "[traffic]\nrequests_per_day = 100000\nrequest_tokens = 500"
    project.write("promptc.toml", f'model = "{MODEL}"\n{prices}\n{traffic}')
    project.prompt(SIMPLE, QUESTION)
    bill = forecast(project)
    assert bill["uncached_usd_per_day"] == pytest.approx(bill["prefix_tokens"] + 500)
    assert bill["cached_usd_per_day"] == pytest.approx(bill["prefix_tokens"] / 10 + 500)
    assert forecast(project, "--prefix-tokens", "1000")["cached_usd_per_day"] == 600
    assert forecast(project, "--model", "openai/gpt-6-sol")["prefix_tokens"] < bill["prefix_tokens"]


@pytest.mark.parametrize("setting", ["5m", "1h", "off"])
def test_the_advised_settings_give_the_promised_bill(project, setting):
    header = QUESTION + 'book = { type = "string", per = "tenant" }\n[traffic]\n'
    header += "requests_per_day = 200\ntenants = 500\ntenant_tokens = 4000\n[cache]\n"
    body = SIMPLE.replace("{% endsystem %}", "{{ book }}{% endsystem %}")
    project.prompt(body, f'{header}build = "{setting}"')
    best = forecast(project)["best"]
    settings = {"build": setting, **best["changes"]}
    assert settings == {"build": "1h", "tenant": "off"}
    project.prompt(body, header + "".join(f'{key} = "{ttl}"\n' for key, ttl in settings.items()))
    assert forecast(project)["cached_usd_per_day"] == pytest.approx(best["usd_per_day"], rel=0.002)


def test_a_history_behind_a_changing_value_is_written_in_vain(project):
    body = "{% system %}{{ question }}" + POLICY + "{% endsystem %}{% history %}"
    project.prompt(body, 'allow = ["stranded-text", "volatile-before-history"]\n' + QUESTION)
    bill = forecast(project, "--requests-per-day", "500")
    assert bill["cached_usd_per_day"] == pytest.approx(1.25 * bill["uncached_usd_per_day"])
    assert 'history = "off"' in bill["advice"][1]
