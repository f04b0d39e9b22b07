"""The forecast and the cost of a change, against the simulator on real requests."""

import random

import pytest

from benchmarks import bill
from benchmarks.traffic import Application
from benchmarks.workloads import WORKLOADS
from promptc.analysis.change_cost import change_cost
from promptc.analysis.prices import prices_for
from promptc.analysis.simulator import Simulator
from promptc.compiler.settings import Traffic
from promptc.project.build import compile_one
from promptc.project.config import find_project
from promptc.providers.body_reader import read_body
from tests.projects import MODEL, POLICY

PRICES = prices_for(MODEL)
HEADER = '[inputs]\nlang = { choices = ["en", "tr"] }\nquestion = "string"'
BODY = (
    "{% system %}\n" + POLICY + '{% if lang == "tr" %}Türkçe yaz.\n' + POLICY + "{% endif %}"
    "{% endsystem %}{% user %}{{ question }}{% enduser %}"
)


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
def test_the_simulated_bill_is_as_forecast_and_near_the_limit(workload):
    application = Application(workload, MODEL)
    requests = application.requests()
    usd = bill.simulated(requests, PRICES)
    expected = PRICES.usd(application.forecast().forecast.billed)
    assert len(requests) * expected == pytest.approx(usd, rel=0.05)
    # No planner gets within 10% on rarely seen tenants, so that bound only guards today's result.
    assert 1 <= usd / bill.limit(requests, PRICES) <= (1.25 if workload.tenants else 1.1)


def test_the_limit_takes_the_cheapest_way_through_the_gaps():
    view = read_body({"model": MODEL, "system": POLICY})
    times = (0, 60, 120, 10_000, 12_000, 14_000, 16_000, 50_000)
    rate = (2.5 + 2 * 0.1) + (4 + 3 * 0.1) + 2
    usd = view.blocks[0].tokens("claude") * rate / 1e6
    assert bill.limit([(at, view) for at in times], PRICES) == pytest.approx(usd)


def version(project, body, header=HEADER):
    project.prompt(body, header)
    compiled = compile_one(find_project(project.root), "p")
    return (compiled.artifact, compiled.entry), project.load()["p"]


def day_of(before, after, requests=200):
    """The simulated bill of an hour on one prompt, then an hour on another."""
    cache, chance = Simulator(), random.Random(0)
    usd = 0
    for n in range(2 * requests):
        prompt = before if n < requests else after
        request = prompt.render(lang=("en", "tr")[n % 2], question=str(chance.randrange(100, 999)))
        usd += PRICES.usd(cache.send(request.anthropic(), n * 3600 / requests))
    return usd


@pytest.mark.parametrize("edit", [("Rule 0: answer", "Rule 0: handle"), ("yaz.", "yaz!")])
def test_a_rewording_costs_once_what_the_simulator_bills(project, edit):
    old, before = version(project, BODY)
    new, after = version(project, BODY.replace(*edit, 1))
    cost = change_cost(old, new, Traffic(requests_per_day=4800), {})
    assert cost.one_off_usd == pytest.approx(
        day_of(before, after) - day_of(before, before), rel=0.03
    )
    assert abs(cost.recurring_usd_per_day) < 0.01


def test_a_value_ahead_of_the_prefix_costs_on_every_request(project):
    old, before = version(project, BODY)
    moved = BODY.replace("{% system %}", "{% system %}{{ question }}")
    new, after = version(project, moved, 'allow = ["stranded-text"]\n' + HEADER)
    cost = change_cost(old, new, Traffic(requests_per_day=4800), {})
    an_hour = day_of(before, after) - day_of(before, before)
    assert cost.recurring_usd_per_day == pytest.approx(24 * an_hour, rel=0.02)
    undeclared = change_cost(old, new, Traffic(), {})
    assert undeclared.recurring_usd_per_day is None
    assert undeclared.recurring_usd_per_1000_requests == pytest.approx(5 * an_hour, rel=0.02)


def test_a_change_to_a_model_without_a_price_is_unknown(project):
    old, _ = version(project, BODY)
    new, _ = version(project, BODY, 'model = "anthropic/claude-sonnet-99"\n' + HEADER)
    assert change_cost(old, new, Traffic(requests_per_day=10), {})[:3] == (None, None, None)


@pytest.mark.parametrize("workload", WORKLOADS[3::2], ids=lambda workload: workload.name)
def test_the_forecast_holds_for_an_automatic_cache(workload):
    model = "openai/gpt-5.4"
    application, prices = Application(workload, model), prices_for(model)
    requests = application.requests()
    expected = len(requests) * prices.usd(application.forecast().forecast.billed)
    assert expected == pytest.approx(bill.simulated(requests, prices), rel=0.05)
