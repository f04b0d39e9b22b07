import json
from datetime import date

import pytest
import tomli
from hypothesis import given, settings
from hypothesis import strategies as st

from promptc.artifact.model import Input
from promptc.compiler.settings import JinjaOptions, Settings, Traffic
from promptc.diagnostics.model import has_errors
from tests.header.reading import fault, read, read_source, sound, words

FULL = """\
description = "Answers." # a comment with [brackets], "quotes" and = signs
role = "system"
model = "anthropic/claude-sonnet-4-6"
allow = [
  "stranded-text",
]
cache.tenant = "off"
[vars]
'motto' = '''
a = [1]'''
plans = [{ name = "free", seats = [1, 2.5] }, { "name" = "pro" }]
[data]
faq = { file = "faq.csv", delimiter = ";" }
[ inputs ]
lang = { choices = ["en", "tr"], default = "en" }
question = "string"
[inputs.today]
type = "date"
per = "day"
[params.anthropic]
thinking = { type = "adaptive" }
[traffic]
tenants = [3, 1]
"""
FAQ = {"faq.csv": "q;a\n1;2\n"}


@pytest.mark.parametrize(
    "source",
    [
        "+++\nrole = 'system'\n+++\nBody\n",
        "\ufeff+++\r\nrole = 'system'\r\n+++\r\nBody\r\n",
        "+++\rrole = 'system'\r+++\rBody\r",
        "\n\n+++ \t\nrole = 'system'\n+++ \nBody\n",
    ],
)
def test_a_header_is_read_however_it_was_saved(source):
    header, diagnostics = read_source(source)
    assert (header.role, header.file.text[header.body_offset :]) == ("system", "Body\n")
    assert diagnostics == []


@pytest.mark.parametrize(
    "source", ["", "Hi", "---\nRead this.\n---\n", "a\n+++\nb\n+++\n", "+++ b/x"]
)
def test_text_that_is_no_header_is_all_body(source):
    header, diagnostics = read_source(source)
    assert (header.body_offset, diagnostics) == (0, [])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("---\nmodel: x\ninputs:\n  q: string\n---\nHi", "YAML"),
        ("---\n# note\ndescription = 'x'\n---\nHi", "YAML"),
        ("---\n[inputs]\nq = 'string'\n---\nHi", "YAML"),
        ("+++\nmodel: x\n+++\nHi", "YAML"),
        ("{# c #}\n+++\nrole = 'user'\n+++\nHi", "comment stands above"),
        ("++++\nrole = 'user'\n++++\nHi", "three plus signs"),
        ("+++\nrole = 'user'\nHi", "never closed"),
        ("+++\nrole = 'user'\nrole = 'user'\n+++\n", "duplicate"),
        ("+++\n[inputs]\n[inputs]\n+++\n", "duplicate"),
        ("+++\nrole = “user”\n+++\n", "curly quotes"),
        ('+++\ntools = ["tools\\orders.json"]\n+++\n', "forward slashes"),
        ("+++\nrole = 'user'\n+++\n".encode("utf-16"), "UTF-16"),
        ("+++\nrole = 'user'\n+++\n".encode("utf-16-le"), "UTF-16"),
        ("Hoş geldiniz".encode("cp1254"), "0xFE is not valid UTF-8"),
        (f"+++\nx = {'[' * 5000}\n+++\n", "nested too deeply"),
        (f"+++\nx = '{'a' * 2**20}'\n+++\n", "larger than 1 MB"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_an_unreadable_header_names_the_cause(source, cause):
    header, [diagnostic] = read_source(source)
    assert header is None
    assert cause in words(diagnostic)


def test_a_header_overrides_the_project_key_by_key():
    defaults = Settings(
        model="openai/gpt-5.6",
        vars={"company": "Acme", "motto": "old"},
        jinja=JinjaOptions(trim_blocks=True),
        traffic=Traffic(requests_per_day=10),
    )
    header = sound(FULL + "[jinja]\nfilters = ['redact']", FAQ, defaults)
    assert header.model == "anthropic/claude-sonnet-4-6"
    assert (header.constants["company"], header.constants["motto"]) == ("Acme", "a = [1]")
    assert header.jinja == JinjaOptions(trim_blocks=True, filters=("redact",))
    assert (header.ttls["tenant"], header.ttls["build"]) == ("off", "1h")
    assert header.traffic == Traffic(requests_per_day=10, tenants=(3, 1))
    assert defaults.vars["motto"] == "old"


@pytest.mark.parametrize(
    ("keys", "line", "text"),
    [
        (("role",), 3, "role"),
        (("allow", 0), 6, '"stranded-text"'),
        (("cache", "tenant"), 8, "tenant"),
        (("vars", "motto"), 10, "'motto'"),
        (("vars", "plans", 0, "seats", 1), 12, "2"),
        (("vars", "plans", 1, "name"), 12, '"name"'),
        (("inputs", "lang", "default"), 16, "default"),
        (("inputs", "question", "per"), 17, "question"),
        (("inputs", "today", "per"), 20, "per"),
    ],
)
def test_each_key_has_its_place(keys, line, text):
    span = sound(FULL, FAQ).span(*keys)
    assert (span.line, span.file.text[span.offset :][: span.length]) == (line, text)


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("x = 'string'", Input("x", "string", "request")),
        ("x = 'boolean'", Input("x", "boolean", "variant")),
        ("x = { choices = [1, 2.5] }", Input("x", "number", "variant", (1, 2.5))),
        ("x = { default = false }", Input("x", "boolean", "variant", default=False)),
        ("x = { optional = true }", Input("x", "any", "request", optional=True)),
        (
            "x = { default = 2027-01-04, per = 'day' }",
            Input("x", "date", "day", default=date(2027, 1, 4)),
        ),
        ("'müşteri' = 'object'", Input("müşteri", "object", "request")),
        ("model = 'string'", Input("model", "string", "request")),
    ],
)
def test_an_input_takes_its_type_and_lifetime_from_what_is_given(toml, expected):
    assert sound(f"[inputs]\n{toml}").inputs == (expected,)


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("descripton = 'x'", "did you mean 'description'"),
        ("Model = 'x/y'", "did you mean 'model'"),
        ("trim_blocks = true", "under [jinja]"),
        ("[jinja]\nmax_tokens = 5", "above the first [table]"),
        ("max_tokens = '5'", "without quotes"),
        ("max_tokens = true", "whole number"),
        ("max_tokens = 0", "from 1"),
        ("tools = 'a.json'", "square brackets"),
        ("model = 'claude-sonnet-4-6'", '"anthropic/claude-sonnet-4-6"'),
        ("cache.build = '1H'", "did you mean '1h'"),
        ("cache.request = '5m'", "unknown key 'request'"),
        ("traffic.requests_per_day = nan", "must be a number"),
        ("traffic.tenants = []", "not an empty one"),
        ("allow = ['nondeterministic']", "cannot be waived"),
        ("allow = ['stranded_text']", "did you mean 'stranded-text'"),
        ("params.openai = {}", "did you mean 'openai_chat'"),
        ("params.gemini.when = 2027-01-01", "put it in quotes"),
        ("vars.x = inf", "not a finite number"),
        ("vars.x = 0x1ffffffffffffffff", "64 bits"),
        ("vars.x = 12:00:00", "put it in quotes"),
        (f"vars.x = {'[' * 70}{']' * 70}", "nested more than 64"),
        ("vars.my-name = 1", "cannot use the name"),
        ("inputs.'ﬁ' = 'string'", "cannot use the name"),
        ("inputs.x = 'str'", "did you mean 'string'"),
        ("inputs.x = ['a']", "a string or a table"),
        ("inputs.x = { per = 'sesion' }", "did you mean 'session'"),
        ("inputs.x = { choices = [] }", "list of values"),
        ("inputs.x = { choices = [1, true] }", "are equal"),
        ("inputs.x = { choices = [[1]] }", "list or a table"),
        ("inputs.x = { type = 'integer', choices = ['1'] }", "not of type integer"),
        ("inputs.x = { type = 'integer', default = true }", "not of type integer"),
        ("inputs.x = { choices = ['a'], default = 'b' }", "not among its choices"),
        ("inputs.x = { type = 'image', default = 'a.png' }", "cannot have"),
        ("vars.x = 1\ninputs.x = 'string'", "both [vars] and [inputs]"),
        ("data.x = { encoding = 'utf-8' }", "names no file"),
    ],
)
def test_a_faulty_setting_says_how_to_repair_it(toml, said):
    diagnostic = fault(toml)
    assert (diagnostic.severity, diagnostic.line) == ("error", 2 + toml.count("\n"))
    assert said in words(diagnostic)


def test_all_faults_come_together_and_cause_no_others():
    inputs = "[inputs]\na = 'strng'\nb = { per = 'x' }\nc = 'string'"
    header, diagnostics = read(f"rol = 1\n{inputs}\n[data]\nd = 'no.csv'\n[var]\ne = 1")
    assert sorted((d.line, d.column) for d in diagnostics) == [
        (2, 1),
        (4, 1),
        (5, 7),
        (8, 1),
        (9, 2),
    ]
    assert header.broken_names == {"a", "b", "d", "e"}
    assert [found.name for found in header.inputs] == ["c"]


def test_endless_faults_are_cut_short():
    assert len(read("".join(f"k{n} = 1\n" for n in range(50_000)))[1]) == 201


@pytest.mark.parametrize(
    ("toml", "severity"),
    [
        ("at = { type = 'datetime', per = 'day' }", "error"),
        ("at = { type = 'datetime', per = 'session' }", None),
        ("currentTime = { type = 'string', per = 'tenant' }", "warning"),
        ("request_id = { type = 'string', per = 'variant' }", "warning"),
        ("time_zone = { type = 'string', per = 'tenant' }", None),
        ("knowledge = { type = 'string', per = 'tenant' }", None),
        ("show_timestamp = 'boolean'", None),
    ],
)
def test_a_clock_may_not_outlive_a_session(toml, severity):
    found = [(d.rule, d.severity) for d in read(f"[inputs]\n{toml}")[1]]
    assert found == ([("clock-in-prefix", severity)] if severity else [])


def test_a_model_and_its_parameters_are_checked():
    assert fault("model = 'anthropic/claude-sonet-4-6'").rule == "unknown-model"
    rejected = fault("[params.anthropic]\ntemperature = 0")
    assert (rejected.rule, rejected.line) == ("rejected-parameter", 3)


def tool(name):
    return {"name": name, "input_schema": {"type": "object", "properties": {"z": {}, "a": {}}}}


def test_tools_of_every_form_come_sorted():
    files = {
        "tools/a.json": json.dumps([{"type": "function", "function": {"name": "zeta"}}]),
        "tools/deep/b.json": json.dumps({"tools": [tool("beta")]}, indent=1),
        "c.yaml": "name: alpha\ndescription: First.\n",
    }
    header = sound("tools = ['tools/**/*.json', 'c.yaml', './c.yaml']", files)
    assert [found["name"] for found in header.tools] == ["alpha", "beta", "zeta"]
    assert list(header.tools[1]["input_schema"]["properties"]) == ["z", "a"]
    span = header.tool_spans["beta"]
    assert (span.file.path, span.line) == ("prompts/tools/deep/b.json", 4)


@pytest.mark.parametrize(
    ("tools", "said"),
    [
        ([tool("a"), {"name": "a"}], "two different tools"),
        ([tool("a.b")], "only letters"),
        ([{"name": "a", "input_schema": {"type": "objekt"}}], "not valid"),
        ("text", "a tool is an object"),
    ],
)
def test_a_faulty_tool_is_placed_in_its_file(tools, said):
    diagnostic = fault("tools = ['t.json']", {"t.json": json.dumps(tools)})
    assert (diagnostic.rule, diagnostic.file) == ("invalid-tool", "prompts/t.json")
    assert said in diagnostic.message


def test_an_output_schema_is_read_and_checked():
    toml = "output_schema = 's.json'"
    assert sound(toml, {"s.json": '{"type": "object"}'}).output_schema == {"type": "object"}
    assert fault(toml, {"s.json": '{"required": 3}'}).file == "prompts/s.json"


SPLICES = st.lists(
    st.tuples(
        st.integers(0, len(FULL)),
        st.integers(0, 12),
        st.sampled_from([*"[]{}=,.\n\"'#\\\0 ", "+++", "[[a]]\n", '"""', "1e999", "é", "true", ""]),
    ),
    max_size=3,
)


@settings(max_examples=400)
@given(SPLICES)
def test_a_mangled_header_gives_diagnostics_and_never_a_crash(splices):
    toml = FULL
    for at, length, text in splices:
        toml = toml[:at] + text + toml[at + length :]
    header, diagnostics = read(toml, FAQ)
    assert header or has_errors(diagnostics)
    assert all(d.help and d.line >= 1 and d.column >= 1 for d in diagnostics)
    for key in header.document.values if header else ():
        span = header.span(key)
        assert tomli.loads(f"{span.file.text[span.offset :][: span.length]} = 0") == {key: 0}


KEYS = [
    *("description", "role", "model", "max_tokens", "tools", "output_schema", "pin", "allow"),
    *("vars", "vars.x", "data", "data.x", "data.x.file", "data.y.encoding", "data.y.file"),
    *(
        "inputs",
        "inputs.x",
        "inputs.x.type",
        "inputs.x.choices",
        "inputs.x.default",
        "inputs.x.per",
    ),
    *(
        "jinja.filters",
        "jinja.undefined",
        "cache.day",
        "traffic.tenants",
        "params.bedrock.toolConfig",
    ),
    *("params.anthropic.tool_choice", "params.openai_chat.prompt_cache_options"),
]
VALUES = st.recursive(
    st.sampled_from(
        [
            "1",
            "-0.5",
            "nan",
            "true",
            "''",
            "'any'",
            "'faq.csv'",
            "'*'",
            "'/'",
            "2027-01-04",
            "01:02:03",
        ]
    ),
    lambda inner: inner.map("[{}]".format) | inner.map("{{ type = {} }}".format),
    max_leaves=3,
)


@settings(max_examples=400)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=3))
def test_any_value_under_any_key_is_taken_or_refused(entries):
    header, diagnostics = read("\n".join(f"{k} = {value}" for k, value in entries.items()), FAQ)
    assert header or has_errors(diagnostics)
