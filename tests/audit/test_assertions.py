"""promptc.testing, as an application's own tests use it."""

import anthropic
import openai
import pytest

from promptc.testing import assert_extends, assert_no_misses, assert_stable_prefix
from tests.audit.logs import APIS, POLICY, TOOLS, at, body, conversation, talk

HEADER = '[inputs]\nname = { type = "string", per = "session" }\nquestion = "string"'
SOURCE = (
    f"{{% system %}}{POLICY}You help {{{{ name }}}}.{{% endsystem %}}"
    "{% history %}{% user %}{{ question }}{% enduser %}"
)
QUESTIONS = [{"question": "Where is it?"}, {"question": "Can I return it?"}]


@pytest.fixture
def prompt(project):
    project.prompt(SOURCE, HEADER)
    return project.load()["p"]


@pytest.mark.parametrize("api", APIS)
def test_a_function_that_builds_requests(api):
    assert_stable_prefix(lambda question: body(api, turns=[question]), QUESTIONS)
    clock = iter(["09:00:01", "09:00:02"])
    with pytest.raises(AssertionError) as failure:
        assert_stable_prefix(lambda question: body(api, next(clock) + "\n" + POLICY), QUESTIONS)
    assert str(failure.value).startswith("inputs[0] and inputs[1] share a prefix of only")
    assert "  clock at " in str(failure.value)
    assert "    - '09:00:01'\n    + '09:00:02'\n  help: " in str(failure.value)


def test_a_prompt_is_stable_across_questions_but_only_partly_across_people(prompt):
    assert_stable_prefix(prompt.bind(name="Ada"), QUESTIONS)
    people = [{"name": name, "question": "Hi"} for name in ("Ada", "Can")]
    with pytest.raises(AssertionError, match=r"text-changed at system\[1\].text: `Ada` changed"):
        assert_stable_prefix(prompt, people)
    assert_stable_prefix(prompt, people, tokens=4000)
    with pytest.raises(AssertionError):
        assert_stable_prefix(prompt, people, tokens=40_000)


def test_an_assertion_that_could_not_fail_is_refused(prompt):
    with pytest.raises(ValueError, match="at least two"):
        assert_stable_prefix(prompt.bind(name="Ada"), QUESTIONS[:1])
    with pytest.raises(ValueError, match="tokens="):
        assert_stable_prefix(lambda question: body("anthropic", [], [question]), QUESTIONS)
    with pytest.raises(ValueError, match="at least two"):
        assert_no_misses([])


def test_a_conversation_extends_itself(prompt):
    chat = prompt.start(name="Ada")
    first = chat.ask(question="Where is it?")
    chat.add({"role": "assistant", "content": [{"type": "text", "text": "On its way."}]})
    second = chat.ask(question="When?")
    assert_extends(first, second)
    assert_extends(first, first, api="litellm")
    assert_no_misses([first, second])
    with pytest.raises(AssertionError, match="the later request ends ahead"):
        assert_extends(second, first)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("tool-order", {"tools": TOOLS[::-1]}),
        ("text-changed", {"system": "Be brief."}),
        ("history-rewritten", {"turns": talk("a", 2)[2:]}),
    ],
)
def test_a_request_that_does_not_extend(api, cause, change):
    earlier, later = ({"turns": talk("a", n), "tools": TOOLS} for n in (1, 2))
    assert_extends(body(api, **earlier), body(api, **later))
    with pytest.raises(AssertionError, match=f"does not extend the earlier one\n  {cause} at "):
        assert_extends(body(api, **earlier), body(api, **later | change))


def test_a_whole_run_of_requests():
    with pytest.raises(
        AssertionError, match=r"requests\[3\] misses .* 2 more likewise\n  no-marker"
    ):
        assert_no_misses(conversation("anthropic", "a", marks=[]))
    with pytest.raises(AssertionError, match="expired"):
        assert_no_misses(at(900 * n, it) for n, it in enumerate(conversation("anthropic", "a")))
    with pytest.raises(AssertionError, match=r"requests\[1\] would be rejected: 5 markers"):
        assert_no_misses([body("anthropic"), body("anthropic", [POLICY, *"abc"])])


@pytest.mark.parametrize("absent", [anthropic.omit, anthropic.NOT_GIVEN, openai.omit])
def test_an_sdks_word_for_an_absent_argument(absent):
    first, second = conversation("anthropic", "a", length=2)
    assert_extends(first, {**second, "tools": absent, "thinking": absent})
    with pytest.raises(AssertionError):
        assert_extends(first, {**second, "system": absent})


def test_a_path_is_not_taken_for_requests():
    with pytest.raises(TypeError, match="a promptc Request or a dict"):
        assert_no_misses("requests.jsonl")
