"""Whatever an artifact holds, the loader refuses it or runs only its own operations."""

import contextlib
import json

import pytest
from blake3 import blake3
from hypothesis import given, settings
from hypothesis import strategies as st

from promptc import LoadError, PromptcError
from promptc.artifact.codec import load_artifact
from promptc.runtime.prompt import Prompt
from tests.projects import MODEL
from tests.templates.compiling import compiled

BODY = """{% system %}Rules
{{ lang }}
{% endsystem %}{% history %}{% user %}{% set ns = namespace(n=0) %}
{% macro down(n) %}{% if n %}{{ down(n - 1) }}{% endif %}{% endmacro %}
{% for k, v in d.items() if v %}{{ loop.index }}{{ k|upper }}{% set ns.n = v %}{% endfor %}
{{ down(ns.n) ~ d.get('a', [1.5])|default(none) }}{% enduser %}"""
HEADER = '[inputs]\nlang = { choices = ["en", "tr"], default = "en" }\nd = "object"'
DATA = compiled(BODY, HEADER, model=MODEL).data
ATTACK = "__import__('os').getcwd()"


def signed(document):
    """With the digest that the documented recipe gives, as anyone could compute it."""
    document = {key: value for key, value in document.items() if key != "digest"}
    canonical = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    return json.dumps({**document, "digest": blake3(canonical.encode()).hexdigest()}).encode()


def send(data):
    return Prompt(load_artifact(data, "p@1.json")).render(d={"a": 2}).anthropic()


def with_program(*statements):
    document = json.loads(DATA)
    document["segments"][-1]["program"] = list(statements)
    return signed(document)


def test_layout_and_line_ends_are_not_part_of_the_digest():
    assert send(signed(json.loads(DATA))) == send(DATA.replace(b"\n", b"\r\n")) == send(DATA)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (DATA.replace(b"Rules", b"Rulez"), "edited or damaged.*promptc build"),
        (DATA[:-40], "not whole JSON"),
        (DATA.replace(b'"format": 1', b'"format": 99'), "Upgrade promptc"),
        (DATA.replace(b'\n  "name"', b'\n<<<<<<< HEAD\n  "name"'), "merge conflict"),
        (b"[" * 100_000, "not whole JSON"),
        (b"[]", "no format number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_artifact_says_what_to_do(data, cause):
    with pytest.raises(LoadError, match=cause):
        load_artifact(data, "p@1.json")


@pytest.mark.parametrize(
    "expression",
    [
        [ATTACK],
        ["var", ATTACK],
        ["input", ["x"]],
        ["filter", ATTACK, 1],
        ["attribute", "", "__class__"],
        ["item", "", "__class__"],
        ["method", "__reduce__", ""],
        ["method", "format", "{0.__class__}", ""],
        ["method", "encode", ""],
        ["call", ["attribute", "x", "upper"]],
        ["attribute", ["attribute", "x", "upper"], "__self__"],
        ["attribute", ["cycler", 1], "_watcher"],
        ["attribute", ["filter", "select", ["list"]], "_items"],
        ["filter", "attr", ["date", "2027-01-04"], "today"],
        ["method", "now", ["datetime", "2027-01-04"]],
        ["method", "sort", ["own", ["list", "a"]], ["keyword", "key", ["attribute", "x", "split"]]],
        ["invoke", ["var", 99]],
        ["concat", ["keyword", f"a=1,b={ATTACK},c", 1]],
    ],
    ids=str,
)
def test_no_program_reaches_beyond_the_operations(expression):
    with pytest.raises(PromptcError):
        send(with_program(["print", expression]))


def test_a_variable_cannot_stand_in_for_a_function():
    method = ["attribute", ["datetime", "2027-01-04"], "now"]
    with pytest.raises(PromptcError):
        send(with_program(["set", ["var", 1], method], ["print", ["invoke", ["var", 1]]]))


def test_text_never_becomes_source():
    hostile = f'"""}}\n{ATTACK}\n{{\'\\'
    sent = send(with_program(["text", hostile], ["print", hostile], ["print", ["input", hostile]]))
    assert json.dumps(hostile * 2) in json.dumps(sent)


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[key], (*path, key))


WORDS = st.sampled_from(
    [
        "var",
        "input",
        "text",
        "print",
        "if",
        "for",
        "set",
        "def",
        "open",
        "close",
        "media",
        "call",
        "own",
        "x",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | WORDS | st.just(ATTACK),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=6,
)


@settings(max_examples=400)
@given(st.sampled_from(list(paths(json.loads(DATA)))[1:]), JSON)
def test_any_signed_edit_gives_a_request_or_a_promptc_error(path, value):
    document = owner = json.loads(DATA)
    for key in path[:-1]:
        owner = owner[key]
    owner[path[-1]] = value
    with contextlib.suppress(PromptcError):
        assert "messages" in send(signed(document))


@settings(max_examples=200)
@given(st.integers(0, len(DATA) - 1), st.binary(max_size=3))
def test_any_change_of_bytes_is_noticed_or_harmless(at, replacement):
    with contextlib.suppress(LoadError):
        assert send(DATA[:at] + replacement + DATA[at + 1 :]) == send(DATA)
