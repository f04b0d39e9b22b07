import subprocess
import sys
from datetime import UTC, date, datetime

import pytest

from promptc.analysis.prices import Billed, prices_for

DAY = date(2027, 1, 4)


@pytest.mark.parametrize(
    ("model", "input", "read", "writes"),
    [
        ("anthropic/claude-sonnet-4-6", 3, 0.3, {"5m": 3.75, "1h": 6}),
        ("anthropic/claude-sonnet-5-6", 2, 0.1, {"5m": 2.5, "1h": 4}),
        ("claude-fable-5-2", 8, 0.2, {"5m": 10, "1h": 16}),
        ("openai/gpt-6.2-sol", 2, 0.1, {"30m": 2.5, "12h": 5}),
        ("openai/gpt-5.5", 5, 0.5, {"30m": 5}),
        ("bedrock/amazon.nova-pro-v1:0", 0.8, 0.2, {"5m": 0.8}),
        ("vertex/claude-sonnet-4-6", 3, 0.3, {"1h": 6}),
        ("openrouter/anthropic/claude-sonnet-4.6", 3, 0.3, {"5m": 3.75, "1h": 6}),
        ("gemini/gemini-4-neon", 3, 0.15, {}),
    ],
)
def test_prices_are_the_providers_own(model, input, read, writes):
    prices = prices_for(model, DAY)
    assert (prices.input, prices.read) == (input, read)
    assert {ttl: prices.write[ttl] for ttl in writes} == writes


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-99", "vllm/gpt-4o", "no/such", None])
def test_an_unknown_price_is_none(model):
    assert prices_for(model, DAY) is None


def test_an_override_prices_an_unknown_model_once_it_has_input_and_read():
    model = "anthropic/claude-sonnet-99"
    assert prices_for(model, DAY, {model: {"input": 10}}) is None
    prices = prices_for(model, DAY, {model: {"input": 10, "read": 0.25, "write_5m": 11}})
    assert prices.usd(Billed(1e6, 2e6, {"5m": 1e6, "1h": 1e6})) == 10 + 0.5 + 11 + 20


def test_a_discount_on_input_carries_over_to_the_cache():
    model = "anthropic/claude-sonnet-5-6"
    prices = prices_for(model, DAY, {model: {"input": 1}})
    assert (prices.input, prices.read, prices.write["1h"]) == (1, 0.05, 2)


def test_long_prompts_and_batches_have_their_own_prices():
    assert prices_for("anthropic/claude-haiku-5-5", DAY, prompt_tokens=100_001).input == 0.5
    assert prices_for("anthropic/claude-sonnet-5-6", DAY, batch=True).read == 0.05


def test_a_date_gets_the_mean_of_prices_that_vary_by_the_hour():
    model = "deepseek/deepseek-flash"
    assert prices_for(model, datetime(2027, 1, 4, 2, tzinfo=UTC)).input == 0.3
    assert prices_for(model, DAY).input == pytest.approx((7 * 0.3 + 17 * 0.15) / 24)


def test_a_second_command_has_todays_prices_without_importing_them(project):
    program = (
        "import pathlib, sys\n"
        "from promptc.analysis.prices import prices_for, remembered_prices\n"
        "from promptc.project.config import find_project\n"
        "with remembered_prices(find_project(pathlib.Path.cwd())):\n"
        "    prices = prices_for('claude-haiku-5-5', prompt_tokens=200_000)\n"
        "print(prices.input, 'genai_prices' in sys.modules)"
    )
    command = [sys.executable, "-c", program]
    runs = [subprocess.check_output(command, cwd=project.root, text=True) for _ in range(2)]
    assert runs == ["0.5 True\n", "0.5 False\n"]
