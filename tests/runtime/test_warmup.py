import pytest

import promptc
from tests.projects import POLICY
from tests.runtime.sources import START, VALUES


def test_it_reaches_the_last_breakpoint_whose_inputs_are_given(prompt):
    hashes = prompt.render(**VALUES).prefix_hashes
    assert prompt.warmup().prefix_hashes == hashes[:2]
    assert prompt.warmup(lang="en").prefix_hashes == hashes[:3]
    assert prompt.bind(lang="en").warmup(name="Ada").prefix_hashes == hashes
    assert "Where is it?" not in prompt.warmup(**VALUES).text
    with pytest.raises(promptc.InputError):
        prompt.warmup(lang="xx")


def test_a_prefix_that_ends_inside_a_user_message(project):
    project.prompt(POLICY + "Q: {{ q }}", '[inputs]\nq = "string"')
    prompt = project.load()["p"]
    (warm,), (real,) = (r.anthropic()["messages"] for r in (prompt.warmup(), prompt.render(q="a")))
    assert warm["content"] == [real["content"][0], {"type": "text", "text": "Reply with OK."}]


@pytest.mark.parametrize(
    ("settings", "max_tokens"),
    [
        ({"thinking": {"type": "adaptive"}}, 0),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, 1025),
        ({"stream": True}, 1),
        ({"tool_choice": {"type": "any"}}, 1),
        ({"output_config": {"format": {"type": "json_schema", "schema": {}}}}, 1),
    ],
)
def test_settings_that_forbid_an_empty_reply_stay(prompt, settings, max_tokens):
    body = prompt.warmup(**START).anthropic(model="claude-sonnet-4-6", **settings)
    assert body["max_tokens"] == max_tokens
    assert settings.items() <= body.items()


def test_nothing_to_warm(project):
    project.prompt("{{ q }}", '[inputs]\nq = "string"')
    with pytest.raises(promptc.RenderError, match="nothing to warm"):
        project.load()["p"].warmup()
