import collections
import datetime
import decimal
import enum
import types
import warnings

import pytest

import promptc
from promptc.runtime import guards
from tests.projects import POLICY
from tests.runtime.sources import VALUES

DAY, NOW = datetime.date(2027, 1, 4), datetime.datetime(2027, 1, 4, 9, 30)
Pair = collections.namedtuple("Pair", "a b")
TYPES = {
    "string": (["a", ""], [1, b"a", ["a"]]),
    "integer": ([1], [True, 1.0, "1"]),
    "number": ([1, 1.5, decimal.Decimal("1.10")], [True, "1"]),
    "boolean": ([True, False], [1, "true"]),
    "date": ([DAY], [NOW, "2027-01-04"]),
    "datetime": ([NOW], [DAY, 0]),
    "list": ([[1], (1,), range(2), {"a": 1}.keys()], ["ab", {1}, iter([1]), {"a": 1}, b"a"]),
    "object": ([{"a": 1}, types.SimpleNamespace(a=1), Pair(1, 2)], ["a", [1], {1}, DAY, 1]),
    "any": (["a", None, [1], DAY], [{1}, frozenset(), (n for n in "a")]),
}


@pytest.mark.parametrize("kind", TYPES)
def test_types(project, kind):
    project.prompt("<{{ x }}>", f'[inputs]\nx = "{kind}"')
    prompt = project.load()["p"]
    good, bad = TYPES[kind]
    # Twice, since a value like an earlier one takes a shorter way.
    for value in good * 2:
        assert prompt.render(x=value).text == f"<{value}>"
    for value in bad * 2:
        with pytest.raises(promptc.InputError, match=r"p@1: input 'x' must be"):
            prompt.render(x=value)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"lang": "en", "name": "Ada"}, "missing input 'question'"),
        ({**VALUES, "question": None}, "missing input 'question'"),
        ({**VALUES, "questoin": "a"}, "did you mean 'question'"),
        ({"lang": "en", "name": "Ada", "other": "a"}, "unknown input 'other'"),
        ({**VALUES, "lang": "secret"}, "must be one of 'en', 'tr'$"),
        ({**VALUES, "lang": ["en"]}, "must be one of"),
        ({**VALUES, "history": "text"}, "history must be a list"),
    ],
)
def test_wrong_inputs(prompt, values, message):
    for _ in range(2):
        with pytest.raises(promptc.InputError, match=message):
            prompt.render(**values)
        prompt.render(**VALUES)


def test_a_choice_renders_as_it_was_declared(project):
    class Lang(str, enum.Enum):  # noqa: UP042
        EN = "en"

    project.prompt(
        "{{ a }} {{ n }}", '[inputs]\na = { choices = ["en"] }\nn = { choices = [1, 2] }'
    )
    prompt = project.load()["p"]
    assert [prompt.render(a=a, n=1).text for a in ("en", Lang.EN, Lang.EN)] == ["en 1"] * 3
    with pytest.raises(promptc.InputError):
        prompt.render(a="en", n=True)


def test_defaults_and_omitted_inputs(project):
    header = """[inputs]
a = { type = "string", default = "d" }
b = { type = "string", optional = true }
c = { type = "any", optional = true }"""
    project.prompt("{{ a }}|{{ b }}|{{ b is defined }}|{{ c }}", header)
    prompt = project.load()["p"]
    for _ in range(2):
        assert prompt.render().text == "d||False|"
        assert prompt.render(a=None, b=None, c=None).text == "d||False|None"
        assert prompt.render(a="1", b="2", c=3).text == "1|2|True|3"


def test_any_name_is_allowed(project):
    names = ("self_", "history", "tools", "model", "inputs", "lambda")
    header = "[inputs]\n" + "".join(f'{name} = "string"\n' for name in names)
    project.prompt("".join(f"{{{{ {name} }}}}" for name in names), header)
    prompt, values = project.load()["p"], dict.fromkeys(names, "x")
    assert prompt.render(**values).text == prompt.bind(**values).render().text == "x" * 6


def test_history_needs_its_tag(project):
    project.prompt("hello")
    prompt = project.load()["p"]
    for call in (lambda: prompt.render(history=[]), prompt.start):
        with pytest.raises(promptc.InputError, match=r"\{% history %}"):
            call()


def test_bind(project):
    project.prompt("{{ a }} {{ b }}", '[inputs]\na = "list"\nb = "string"')
    prompt, items = project.load()["p"], [1]
    bound = prompt.bind(a=items)
    items.append(2)
    assert [bound.render(b="x").text for _ in range(2)] == ["[1] x"] * 2
    assert prompt.render(a=items, b="x").text == "[1, 2] x"
    for call in (lambda: bound.render(a=[], b="x"), lambda: prompt.bind(a="no"), bound.render):
        with pytest.raises(promptc.InputError):
            call()


def guarded(project, kind, per):
    project.prompt(
        POLICY + "{{ stamp }}", f'[inputs]\nstamp = {{ type = "{kind}", per = "{per}" }}'
    )
    return project.load()["p"]


@pytest.mark.parametrize("per", ["day", "variant"])
@pytest.mark.parametrize(("kind", "make"), [("string", str), ("object", lambda n: {"at": n})])
def test_a_value_that_keeps_changing_warns_once(project, per, kind, make):
    prompt = guarded(project, kind, per)
    with pytest.warns(promptc.CacheWarning, match="p@1: input 'stamp'") as caught:
        for second in range(200):
            assert str(second) in prompt.bind().render(stamp=make(second)).text
    assert [warning.filename for warning in caught] == [__file__]


def test_values_that_hold_still_do_not_warn(project, monkeypatch):
    prompt, hours = guarded(project, "date", "day"), 0
    monkeypatch.setattr(guards, "time", types.SimpleNamespace(monotonic=lambda: 1e9 + hours * 3600))
    with warnings.catch_warnings(action="error"):
        for hours in range(24 * 60):
            for zone in (-11, 0, 12):
                prompt.render(stamp=(NOW + datetime.timedelta(hours=hours + zone)).date())
