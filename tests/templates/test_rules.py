"""What a build refuses in a template, and where it says the fault is."""

import pytest

from tests.projects import MODEL, POLICY
from tests.templates.compiling import compiled

HEADER = """[inputs]
lang = { choices = ["en", "tr"] }
today = { type = "date", per = "day" }
org = { type = "string", per = "tenant" }
user = { type = "object", per = "session" }
photo = "image"
q = "string"
"""
SHORT = POLICY[: len(POLICY) // 5]


def findings(body, header=HEADER, **options):
    return compiled(body, header, **options).diagnostics


def underlined(diagnostic):
    return diagnostic.excerpt[diagnostic.underline_start :][: diagnostic.underline_length]


@pytest.mark.parametrize(
    ("body", "rule", "word"),
    [
        ("Today is {{ now() }}.", "nondeterministic", "now()"),
        ("a\n  {{ [1]|sort|random }}", "nondeterministic", "random"),
        ("{%- if true -%}\n\n  {{- usr.name }}{% endif %}", "undeclared-input", "usr"),
        ("{% if nope is defined %}{% endif %}", "undeclared-input", "nope"),
        ("{{ q|trimm }}", "unsupported", "trimm"),
        ("{{ q.__class__ }}", "unsupported", "q.__class__"),
        ("{{ ﬁ }}", "unsupported", "ﬁ"),
        ("{% include q %}", "unsupported", "q"),
        ("{{ '\\ud83d' }}", "unsupported", "'"),
        ("{% include lang ~ '.md' %}", "missing-file", "lang"),
        ("{{ 1 + 'a' }}", "render-error", "1"),
        ("{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}", "render-error", "m"),
        ("a {{ q | }} b", "syntax", "}"),
        ("a {# open\nb", "syntax", "{#"),
        ("{% if q %}{% endfor %}", "syntax", "endfor"),
        ("{% break %}", "syntax", "break"),
        ("{% user %}a{% enduser %}\n stray", "message-structure", "s"),
        ("{% user %}{% system %}a{% endsystem %}{% enduser %}", "message-structure", "system"),
        ("a{% history %}", "message-structure", "history"),
        (
            "{% if q %}{% history %}{% endif %}{% user %}a{% enduser %}",
            "message-structure",
            "history",
        ),
        ("{% filter upper %}{% user %}a{% enduser %}{% endfilter %}", "message-structure", "user"),
        (
            "{% for c in q %}{% user %}{% break %}{% enduser %}{% endfor %}",
            "message-structure",
            None,
        ),
        ("{% for c in q %}{{ c }}{% cache %}{% endfor %}", "message-structure", "cache"),
        ("{% media q %}", "message-structure", "media"),
        ("{{ photo }}", "message-structure", "photo"),
    ],
)
def test_a_fault_is_underlined_and_has_a_repair(body, rule, word):
    errors = [found for found in findings(body) if found.severity == "error"]
    assert {found.rule for found in errors} == {rule}
    assert word in (None, underlined(errors[0]))
    assert errors[0].help
    assert errors[0].consequence


def test_all_faults_are_reported_together_each_in_its_own_file():
    body = "{{ q }}\n{{ now() }}\n{% include 'part' %}\n{% include 'bad' %}\n{{ qq }}"
    partials = {"part": POLICY + "{{ uuid4() }}", "bad": "\n{% if %}"}
    found = findings(body, '[inputs]\nq = "string"', partials=partials)
    assert [(d.file, d.line, d.column, d.rule) for d in found] == [
        ("prompts/bad", 2, 7, "syntax"),
        ("prompts/p.prompt.j2", 5, 4, "stranded-text"),
        ("prompts/p.prompt.j2", 6, 4, "nondeterministic"),
        ("prompts/p.prompt.j2", 9, 4, "undeclared-input"),
        ("prompts/part", 131, 4, "nondeterministic"),
    ]
    assert "`q`" in found[3].help


@pytest.mark.parametrize(
    ("body", "severity"),
    [
        ("{{ q }}\n" + POLICY, "error"),
        ("{{ user.name }}\n" + POLICY, "error"),
        ("{% if q %}!{% endif %}\n" + POLICY, "error"),
        ("{% set x = q|trim %}{{ x }}\n" + POLICY, "error"),
        ("{{ q }}\n{% if lang == 'en' %}" + POLICY + "{% endif %}", "error"),
        ("{{ q }}\n{{ texts[lang] }}", "error"),
        ("{% filter trim %}" + POLICY + "{{ q }}{% endfilter %}", "error"),
        ("{{ texts.en.replace('Rule 1:', q) }}", "error"),
        ("{{ q }}\n" + SHORT, "warning"),
        ("{{ org }}\n" + POLICY, "warning"),
        ("{{ q }}\n{{ org }}", "warning"),
        (POLICY.replace("\n", " ") + "{{ q }}", "warning"),
        ("{{ q }}\n{% cache %}", "warning"),
        ("{% history %}{% user %}" + POLICY + "{{ q }}{% enduser %}", "warning"),
        (POLICY + "{{ q }}\nBe brief.", None),
        ("{{ today }} {{ lang }}\n" + POLICY + "{{ q }}", None),
        ("{% set x = q|trim %}" + POLICY + "{{ x }}", None),
        ("{% if q %}" + POLICY + "{% endif %}", None),
        ("{% if lang == 'en' %}{{ q }}{% else %}" + POLICY + "{% endif %}", None),
        ("{{ q }}\n{{ user.name }}", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_stranded_text(body, severity):
    found = findings(body, static={"texts": {"en": POLICY, "tr": SHORT}})
    assert [(d.rule, d.severity) for d in found] == [("stranded-text", severity)] * bool(severity)


def test_stranded_text_names_the_input_the_tokens_and_the_place_to_move_it():
    body = "Hello {{ 'x' ~ q|trim }}\n{% include 'policy' %}"
    (found,) = findings(body, partials={"policy": POLICY})
    assert underlined(found) == "q"
    assert f"about {found.tokens:,} tokens" in found.message
    assert len(POLICY) / 6 < found.tokens < len(POLICY) / 3
    assert "move `q` below that text, which ends at prompts/policy:130" in found.help


@pytest.mark.parametrize(
    ("system", "severity"),
    [
        ("{{ q }}", "error"),
        ("{% if q %}a{% endif %}", "error"),
        ("{{ today }}", "warning"),
        ("{% set x = q|trim %}{{ user.name }}", None),
    ],
)
def test_volatile_before_history(system, severity):
    turn = "{% history %}{% user %}{{ q }}{% enduser %}"
    body = f"{{% system %}}{system}{{% endsystem %}}{turn}"
    expected = [("volatile-before-history", severity)] * bool(severity)
    assert [(d.rule, d.severity) for d in findings(body)] == expected


def test_allow_waives_a_layout_rule_but_never_determinism():
    header = f'allow = ["stranded-text"]\n{HEADER}'
    assert findings("{{ q }}\n" + POLICY, header) == []
    result = compiled("{{ now() }}", 'allow = ["nondeterministic"]')
    assert result.data is None
    assert "nondeterministic" in {found.rule for found in result.diagnostics}


@pytest.mark.parametrize(
    ("body", "warned"),
    [("Be kind.\n{{ q }}", True), (POLICY + "{{ q }}", False), ("Hi\n{{ org }}\n{{ q }}", False)],
)
def test_below_minimum(body, warned):
    assert [d.rule for d in findings(body, model=MODEL)] == ["below-minimum"] * warned


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("no\u00a0break", "invisible-character"),
        ("zero\u200bwidth", "invisible-character"),
        ("cafe\u0301", "invisible-character"),
        ("Generated at 12:03:44", "timestamp-in-prefix"),
        ("Last updated: 2027-01-04T09:15:00Z", "timestamp-in-prefix"),
        ("We open at 9:00 and close at 17:30.", None),
        ("A family: 👨\u200d👩\u200d👧, and می\u200cخواهم", None),
    ],
)
def test_cached_text_that_can_change_unnoticed(text, rule):
    found = findings("{% include 'part' %}\n{{ q }}", partials={"part": f"First\n{text}"})
    assert [(d.rule, d.file, d.line) for d in found] == [(rule, "prompts/part", 2)] * bool(rule)


def test_a_choice_that_cannot_render_is_found_by_the_build():
    (found,) = findings("{{ {'en': 'English'}[lang] }}\n{{ q }}")
    assert (found.rule, found.severity) == ("render-error", "warning")
    assert "lang = 'tr'" in found.message


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("Pods in {{ namespace }}", 'namespace = "string"'),
        ("{{ range.start }}", 'range = "string"'),
        ("{% include 'other.prompt.j2' %}", "has a +++ header"),
        ("{% cache %}{% endcache %}", "which have none"),
        ("{% system %}a", "add the missing end tag"),
        ("{% for row in [{'Order ID': 1}] %}{{ row.order_id }}{% endfor %}", "'Order ID'"),
    ],
)
def test_a_slip_is_told_its_cause(body, said):
    [found] = findings(body, partials={"other.prompt.j2": "+++\n+++\nText"})
    assert said in f"{found.message} {found.help}"
