"""Where a prompt is cut, and what stays cached."""

import pytest

from promptc import PromptcError
from tests.projects import MODEL, POLICY
from tests.templates.compiling import compiled, prompt_of

HEADER = """[inputs]
lang = { choices = ["en", "tr"] }
day = { type = "string", per = "day", default = "Monday" }
org = { type = "string", per = "tenant", default = "Org" }
user = { type = "string", per = "session", default = "U" }
note = { type = "string", optional = true }
q = "string"
"""


def segments(body, **options):
    artifact = compiled(body, HEADER, **options).artifact
    return [
        (s.lifetime, s.content if isinstance(s.content, str) else ...) for s in artifact.segments
    ]


def blocks(body, **inputs):
    """Each block of the request, and whether it is marked."""
    prompt = prompt_of(body, HEADER, model=MODEL)
    sent = prompt.render(**{"lang": "en", "q": "Q", **inputs}).anthropic()
    contents = [sent.get("system", []), *(message["content"] for message in sent["messages"])]
    listed = ([{"text": c}] if isinstance(c, str) else c for c in contents)
    return [(block["text"], "cache_control" in block) for content in listed for block in content]


def test_all_that_is_known_becomes_text():
    body = (
        "{% macro item(r) %}{{ r|upper }};{% endmacro %}{% set ns = namespace(n=0) %}"
        "{% for r in rows if r != 'b' %}{{ item(r) }}{% set ns.n = ns.n + 1 %}{% endfor %}"
        "{% set l = [] %}{% do l.append(ns.n) %}{% if l %}{% include 'p' %}{% endif %}\n{{ q }}"
    )
    found = segments(body, static={"rows": ["a", "b", "c"]}, partials={"p": "{{ l }}"})
    assert found == [("build", "A;C;[2]\n"), ("request", ...)]


def test_each_lifetime_ends_a_block_at_a_line_end():
    body = "Rules\nIn {{ lang }}.\nFor {{ org }}.\nTo {{ user }}.\nOn {{ q }}"
    assert blocks(body) == [
        *(("Rules\n", True), ("In en.\n", True), ("For Org.\n", True), ("To U.\n", True)),
        ("On Q", False),
    ]


@pytest.mark.parametrize(
    ("work", "lifetime"),
    [
        ("{% set x = user|upper %}", "session"),
        ("{% if org %}{% set x = 1 %}{% else %}{% set x = 2 %}{% endif %}", "tenant"),
        ("{% set x %}{% for c in day %}{{ c }}{% endfor %}{% endset %}", "day"),
        (
            "{% set ns = namespace(n=0) %}{% for c in user %}{% set ns.n = 1 %}{% endfor %}"
            "{% set x = ns.n %}",
            "session",
        ),
        ("{% set x = [] %}{% if lang == 'tr' %}{% do x.append(1) %}{% endif %}", "variant"),
        ("{% set y = q %}{% set x = lang %}", "variant"),
    ],
)
def test_a_lifetime_follows_a_value_and_work_at_the_top_spoils_nothing(work, lifetime):
    found = segments(work + "Rules\n{{ x }}\n{{ q }}")
    assert found == [("build", "Rules\n"), (lifetime, ...), ("request", ...)]


def test_text_inside_a_variants_branch_is_cached_though_the_branch_goes_on():
    body = "{% if lang == 'en' %}English\n{{ q }}{% else %}Türkçe\n{{ user }}\n{{ q }}{% endif %}"
    assert blocks(body) == [("English\n", True), ("Q", False)]
    assert blocks(body, lang="tr") == [("Türkçe\n", True), ("U\n", True), ("Q", False)]


@pytest.mark.parametrize(
    "body",
    [
        "{{ 'Rules\n' ~ q }}",
        "{% set all %}Rules\n{{ q }}{% endset %}{{ all }}",
        "{% macro m(a) %}Rules\n{{ a|trim }}{% endmacro %}{{ m(q) }}",
    ],
)
def test_known_text_stays_cached_inside_a_larger_value(body):
    assert blocks(body) == [("Rules\n", True), ("Q", False)]


@pytest.mark.parametrize("tag", ["Shared\n{% cache %}", "Shared{% cache %}\n"])
def test_a_cache_tag_asks_for_a_breakpoint_at_its_lines_end(tag):
    assert blocks(tag + "Own\n{{ q }}") == [("Shared\n", True), ("Own\n", True), ("Q", False)]


def test_trailing_whitespace_after_an_optional_input_leaves_the_prefix_alone():
    body = "{% system %}A\nB\n{% if note %}{{ note }}{% endif %}\n\n{% endsystem %}"
    body += "{% user %}{{ q }}{% enduser %}"
    assert blocks(body)[0] == blocks(body, note="N")[0] == ("A\n", True)


def test_roles_can_come_from_loops_conditions_and_macros():
    body = (
        "{% macro shot(a, b) %}{% user %}{{ a }}{% enduser %}\n{% assistant %}{{ b }}"
        "{% endassistant %}{% endmacro %}{{ shot(1, 2) }}\n"
        "{% for c in user %}{{ shot(c, c) }}\n{% endfor %}{% if q %}{% user %}{{ q }}{% enduser %}"
        "{% endif %}"
    )
    assert blocks(body) == [("1", False), ("2", True), ("U", False), ("U", True), ("Q", False)]


def test_a_turn_needs_nothing_of_the_prefix_but_what_it_reads():
    body = (
        "{% set name = user|upper %}{% set asked = q|trim %}"
        "{% system %}{{ org }} {{ name }}{% endsystem %}{% history %}"
        "{% user %}{{ name }}: {{ asked }}{% enduser %}"
    )
    chat = prompt_of(body, HEADER, model=MODEL).start(lang="en", user="u")
    assert chat.ask(q=" hi ").text == "Org U\n\nU: hi"


def test_a_comment_or_a_variables_name_changes_no_byte_of_the_artifact():
    one = compiled("{% set a = q|trim %}Rules\n{{ a }}{{ a }}", HEADER)
    other = compiled("{# why #}{% set b = q | trim %}Rules{# x #}\n{{ b }}{{b}}", HEADER)
    assert one.data == other.data


def test_the_manifest_has_the_hash_of_each_variants_request():
    body = "Rules\n{{ {'en': 'English', 'tr': 'Türkçe'}[lang] }}\n{{ user }}\n{{ q }}"
    build, variant, session = compiled(body, HEADER, model=MODEL).entry.breakpoints
    assert (build.exact, variant.exact, session.exact) == (True, True, False)
    assert [prefix.choices for prefix in variant.prefixes] == [{"lang": "en"}, {"lang": "tr"}]
    for prefix in variant.prefixes:
        request = prompt_of(body, HEADER, model=MODEL).render(q="Q", **prefix.choices)
        assert list(request.prefix_hashes[:2]) == [build.prefixes[0].hash, prefix.hash]


def test_thousands_of_variants_are_not_written_out():
    flags = [f"f{n}" for n in range(12)]
    header = "[inputs]\n" + "".join(f'{flag} = "boolean"\n' for flag in flags)
    body = POLICY + "".join(f"{{% if {flag} %}}On.\n{{% endif %}}" for flag in flags)
    last = compiled(body, header, model=MODEL).entry.breakpoints[-1]
    assert (last.lifetime, last.exact, len(last.prefixes)) == ("variant", False, 1)


def test_a_lifetime_that_is_turned_off_has_no_breakpoint():
    header = f'[cache]\ntenant = "off"\nbuild = "5m"\n{HEADER}'
    artifact = compiled("Rules\n{{ org }}\n{{ q }}", header).artifact
    assert [(point.lifetime, point.ttl) for point in artifact.breakpoints] == [("build", "5m")]


def test_a_blank_message_renders_but_is_not_sent():
    request = prompt_of("{% user %}{{ q }}{% enduser %}", HEADER).render(lang="en", q=" ")
    assert request.text == " "
    with pytest.raises(PromptcError):
        request.anthropic(model="m")


def test_a_prefix_behind_an_open_input_counts_the_schema_too():
    schema = '{"type": "object", "additionalProperties": false, "properties": {}}'
    body = "{% system %}Rules.\n{{ name }}{% endsystem %}{% user %}{{ q }}{% enduser %}"
    header = 'output_schema = "s.json"\n[inputs]\nname = { per = "tenant" }\nq = "string"'
    result = compiled(body, header, partials={"s.json": schema}, model=MODEL)
    ahead, behind = (point.prefixes[0].tokens for point in result.entry.breakpoints)
    assert behind >= ahead > 20
