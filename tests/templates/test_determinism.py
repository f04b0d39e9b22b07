"""There is no route to bytes that vary, and a render changes nothing."""

import copy
from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass
from datetime import date
from types import SimpleNamespace

import pydantic
import pytest

from promptc import PromptcError, RenderError
from tests.templates.compiling import Refused, cases, compiled, declaring, prompt_of, render

VARYING = cases("nondeterministic")
# These give the same one of Jinja2's results everywhere.
STABLE = {
    "locale_format_spec": "January",
    "py_format_z": "0.0",
    "py_repr_emoji": "['\U0001fae8', '\U0001fae9']",
    "py_sum_float": "0.9999999999999999",
    "py_wordwrap": "abcd \nefghi\njklmn\nop",
}
UNICODE_TABLES = {"py_is_lower", "py_isalpha", "py_wordcount", "py_wordwrap_hyphen"}


@pytest.mark.parametrize("name", sorted(set(VARYING) - UNICODE_TABLES))
@pytest.mark.parametrize("all_at_run_time", [False, True])
def test_a_case_that_varies_in_jinja2_is_refused_or_stable(name, all_at_run_time):
    case = VARYING[name]
    static, inputs = case.get("static") or {}, case.get("dynamic") or {}
    if all_at_run_time:
        static, inputs = {}, static | inputs
    if name in STABLE:
        assert render(case["template"], static, **inputs) == STABLE[name]
    else:
        with pytest.raises((Refused, RenderError)):
            render(case["template"], static, **inputs)


@pytest.mark.parametrize(
    "expression",
    [
        *(
            "now()",
            "datetime.now()",
            "uuid4()",
            "uuid.uuid4()",
            "random.choice([1])",
            "time.time()",
        ),
        *("os.environ['HOME']", "env('HOME')", "lipsum()", "get_timestamp()", "xs|random"),
        *("xs|map('random')|list", "xs|map('upper')", "day.today()", "day.strftime('%s')"),
        *("clock()", "2 ** 0.5"),
    ],
)
def test_the_build_refuses_what_no_input_could_make_stable(expression):
    header = 'allow = []\n[inputs]\nxs = "list"\nday = "date"\nclock = "any"'
    (found,) = compiled(f"{{{{ {expression} }}}}", header).diagnostics
    assert found.rule == "nondeterministic"


class Plain:
    pass


class OnlyStr:
    def __str__(self):
        return "fine"


@dataclass
class Tagged:
    tags: object


class Model(pydantic.BaseModel):
    tags: set[str]


def unprintable():
    return [
        *({"a", "b"}, frozenset("ab"), (n for n in "ab"), iter("ab"), Plain(), len, Plain, copy),
        *([{"a", "b"}], {"k": Plain()}, (OnlyStr(),), deque([Plain()]), Tagged({"a", "b"})),
        *(Model(tags={"a", "b"}), SimpleNamespace(a={"a", "b"}), ValueError({"a", "b"})),
        *(OrderedDict(a=1), defaultdict(lambda: 1), {"a": Plain()}.values()),
    ]


@pytest.mark.parametrize(
    "expression",
    [
        *("x", "x ~ ''", "x|string", "x|upper", "x|e", "x|trim", "[x]|join", "'%s' % (x,)"),
        *("'%r'|format(x)", "'{}'.format(x)", "'{!r:>5}'.format(x)", "'a'|replace('a', x)"),
        *("{'k': x}|xmlattr", "{'k': x}|urlencode", "x|urlize", "x|striptags", "x is lower"),
        *("x|wordcount", "[x]|map('title')|join", "['a', 'b']|join(x)", "('%s'|safe) % (x,)"),
        *("('a'|safe).join([x])", "('a'|safe).replace('a', x)", "('{}'|safe).format(x)"),
        *("('a'|safe).center(3, x)", "('a'|safe).strip(x)"),
    ],
)
def test_what_has_no_fixed_text_is_never_printed(expression):
    prompt = prompt_of(f"{{{{ {expression} }}}}", declaring("x"))
    for value in unprintable():
        with pytest.raises(PromptcError):
            prompt.render(x=value)


@pytest.mark.parametrize(
    "body",
    [
        *(
            "{% for i in d.x %}{{ i }}{% endfor %}",
            "{% set a, b = d.x %}{{ a }}",
            "{{ d.x|first }}",
        ),
        *("{% for a, b in [d.x] %}{{ a }}{% endfor %}", "{{ d.x|join }}", "{{ d.x|list }}"),
        *("{{ ''.join(d.x) }}", "{{ dict([d.x]) }}", "{{ '{}{}'.format(*d.x) }}", "{{ d.x|max }}"),
        *("{% set l = [] %}{% do l.extend(d.x) %}{{ l }}", "{{ [d.x]|map('list')|list }}"),
        *("{{ d.x|batch(1)|list }}", "{{ d.x|unique|list }}", "{{ d.x|groupby(0) }}"),
    ],
)
@pytest.mark.parametrize("make", [set, iter])
def test_a_set_or_an_iterator_from_the_application_is_never_walked_through(body, make):
    with pytest.raises(RenderError):
        render(body, d={"x": make("ab")})


def test_a_set_can_be_sorted_counted_and_searched():
    body = "{{ d.x|sort }} {{ d.x|length }} {{ 'a' in d.x }}"
    assert render(body, d={"x": set("aAbB")}) == "['A', 'a', 'B', 'b'] 4 True"


@pytest.mark.parametrize(
    "statement",
    [
        *("d.xs.append(1)", "d.pop('xs')", "d.update(a=1)", "d.xs.sort()", "d.xs|indent"),
        *("(d.xs if d else []).clear()", "dict(d).xs.clear()", "d.queue.rotate()", "d.tags.add(1)"),
    ],
)
def test_a_render_cannot_change_its_inputs(statement):
    value = {"xs": [2, 1], "queue": deque([1, 2]), "tags": {0}}
    before = copy.deepcopy(value)
    with pytest.raises(RenderError):
        render(f"{{{{ {statement} }}}}", d=value)
    assert value == before


def test_a_missing_key_is_not_added_to_a_defaultdict():
    counts = defaultdict(int)
    assert render("{{ d.counts.a }}", d={"counts": counts}) == "0"
    assert not counts


@pytest.mark.parametrize(
    "change",
    [
        "{% do xs.append(1) %}",
        "{% set _ = xs.append(q) %}",
        "{% for x in xs %}{% do x.append(q) %}{% endfor %}",
    ],
)
def test_a_change_to_an_input_that_writes_nothing_is_still_refused(change):
    prompt = prompt_of(change + "{{ xs }}", '[inputs]\nxs = { per = "session" }\nq = "any"')
    with pytest.raises(RenderError, match="did not make"):
        prompt.render(xs=[[]], q=1)


def test_a_template_cannot_change_the_data_that_prompts_share():
    with pytest.raises(Refused, match="did not make"):
        prompt_of("{% do xs.append(1) %}", static={"xs": []})


def test_one_render_leaves_nothing_for_the_next():
    body = (
        "{% set seen = [[]] %}{% set c = cycler(1, 2) %}{% set g = [1, 2]|select %}"
        "{% if q %}{% do seen[0].append(q) %}{{ c.next() }}{{ g|first }}{% endif %}{{ seen }}"
    )
    prompt = prompt_of(body, declaring("q"))
    assert [prompt.render(q="a").text for _ in range(3)] == ["11[['a']]"] * 3


def test_dates_are_named_in_english_whatever_the_locale():
    assert render("{{ d.strftime('%a %B') }}", d=date(2027, 1, 4)) == "Mon January"
