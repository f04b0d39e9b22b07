"""Ordinary slips in a header, and the repair that each is told."""

import pytest

from tests.header.reading import fault, read_source, sound, words


@pytest.mark.parametrize(
    ("toml", "repair"),
    [
        ("temperature = 0.2", "[params."),
        ("[params]\ntemperature = 0.2", "[params."),
        ('[inputs]\ntools = ["tools.json"]', "move it above the first [table]"),
        ('[inputs]\nmodel = "openai/gpt-6-sol"', "move it above the first [table]"),
        ('[vars]\nmodel = "openai/gpt-6-sol"', "move it above the first [table]"),
        ("[vars]\nmax_tokens = 200", "move it above the first [table]"),
        ('[inputs]\nmüşteri = "string"', '"müşteri" ='),
        ("[inputs]\nq = { required = false }", "optional = true"),
        ('[inputs]\nq = { enum = ["a"] }', "`choices`"),
        ('model = "antropic/claude-sonnet-4-6"', "did you mean 'anthropic'"),
        ('model = "anthropic/claude-sonnet-4.6"', "did you mean 'claude-sonnet-4-6'"),
        (
            '[params.anthropic]\nthinking = { type = "enabled", budget_tokens = 4096 }',
            "less than max_tokens",
        ),
    ],
)
def test_a_slip_is_told_its_repair(toml, repair):
    assert repair in words(fault(toml))


@pytest.mark.parametrize(
    "toml",
    [
        '[vars]\nmodel = "Roadster"',
        "max_tokens = 300\n[vars]\nmax_tokens = 200",
        '[inputs]\nmodel = "string"\ntools = "list"',
        'model = "anthropic/claude-sonnet-4-5-20250929"',
        '[params.anthropic]\nthinking = { type = "enabled", budget_tokens = 2000 }',
    ],
)
def test_what_only_resembles_a_slip_passes(toml):
    sound(toml)


def test_a_title_above_the_header_is_refused():
    [found] = read_source('# My prompt\n\n+++\n[inputs]\nq = "string"\n+++\nBody')[1]
    assert (found.line, found.message) == (3, "text stands above the header")
    assert read_source("A diff:\n+++\nb/file\n+++\n")[1] == []
