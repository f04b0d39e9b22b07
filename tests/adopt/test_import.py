import json
from datetime import date
from random import Random
from types import SimpleNamespace

import jinja2
import pytest

from promptc import InputError
from tests.adopt.conftest import Application
from tests.projects import POLICY
from tests.templates.grammar import NAMES, VALUES, Grammar

KEY = "sk-" + "ant-api03-4f9Qz7Lm2Vb8Nc1Rt6Yw"
SITE = {
    "layouts/base.jinja": "{% block head %}Hi {{ who }}.{% endblock %}\n"
    "{% block body %}{% endblock %}\n",
    "macros.j2": "{% macro line(d) %}- {{ d.title|upper }}: {{ d.n + 1 }}{% endmacro %}\n",
    "agents/çağrı merkezi.md.j2": "\ufeff{% extends 'layouts/base.jinja' %}\r\n"
    "{% import 'macros.j2' as m %}{% block body %}\r\n  {% for d in docs %}\r\n"
    "{{ m.line(d) }}{% include 'parts/note.txt' %}\r\n  {% endfor %}\r\n{% endblock %}\r\n",
    "parts/note.txt": "No tag here.\n",
    "Front.TMPL": "---\ntitle: a\n---\n+++\n{{ who }}\n\n",
}
VALUES_OF_SITE = {"who": "Ayşe", "docs": [{"title": "a", "n": 1}, {"title": "b", "n": 2}]}


def by_name(report):
    return {prompt["name"]: prompt for prompt in report["prompts"]}


@pytest.mark.parametrize("has_project", [False, True])
@pytest.mark.parametrize(
    "switches", [(), ("trim_blocks", "lstrip_blocks", "keep_trailing_newline")]
)
def test_a_folder_renders_as_before_whatever_the_project_sets(app, switches, has_project):
    app.templates(SITE)
    if has_project:
        app.run("init")
    prompts = app.imported(*(f"--{name.replace('_', '-')}" for name in switches))
    options = dict.fromkeys(switches, True)
    expected = app.jinja("agents/çağrı merkezi.md.j2", VALUES_OF_SITE, **options)
    assert prompts["agents/çağrı merkezi"].render(**VALUES_OF_SITE).text == expected
    for name, file in (("Front", "Front.TMPL"), ("layouts/base", "layouts/base.jinja")):
        assert prompts[name].render().text == app.jinja(file, {}, **options)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("old/agents/çağrı merkezi.md.j2", "çağrı merkezi"),
        ("old/agents", "çağrı merkezi"),
        (".", "old/agents/çağrı merkezi"),
    ],
)
def test_it_finds_the_folder_that_includes_are_named_from(app, path, name):
    app.templates(SITE)
    expected = app.jinja("agents/çağrı merkezi.md.j2", VALUES_OF_SITE)
    assert app.imported(path=path)[name].render(**VALUES_OF_SITE).text == expected


@pytest.mark.parametrize("path", ["prompts", "."])
def test_templates_in_the_source_folder_stay_and_a_second_import_changes_nothing(app, path):
    for name, content in SITE.items():
        app.write(f"prompts/{name}", content)
    app.write("other.j2", "{{ a }}")
    originals = app.files()
    assert app.imported(path=path)["Front"].render(who="A").text.endswith("A\n")
    after = app.files()
    assert after.items() >= originals.items()
    assert app.report("import", path=path, exit_code=0)["files"] == []
    assert app.files() == after


@pytest.mark.parametrize(
    "body",
    [
        "{% for k, v in d.items() %}{{ k }}{{ v.a.b }}{% endfor %}{{ d|dictsort|length }}",
        "{% for a, b in pairs %}{{ a }}{{ b - 1 }}{% endfor %}",
        "{{ at.strftime('%F') }} {{ at.year }} {{ '%.1f'|format(x * 2) }} {{ s[:n] }}",
        "{% for t in tools if t.ready() %}{{ t.describe(1).strip() }}{% endfor %}",
        "{% for i in order.items %}{{ i.title }}{% endfor %}{{ order['id'] }}",
        "{{ rows|map(attribute='a.b')|join(',') }}{{ rows|sum(attribute='n') }}",
        "{% for k, g in rows|groupby('k') %}{{ k }}{{ g[0].v.w }}{% endfor %}",
        "{% for n in tree recursive %}{{ n.name }}{{ loop(n.children) }}{% endfor %}",
        "{% if n > 3 and 'a' in tags %}{{ table[key].x }}{% endif %}{{ c.get('a', 1) }}",
        "{% macro m(u) %}{{ u.a.b }}{{ caller() }}{% endmacro %}"
        "{% call m(x) %}{{ y }}{% endcall %}",
        "{% set ns = namespace(n=0) %}{% for i in xs %}"
        "{% set ns.n = ns.n + i.n %}{% endfor %}{{ ns.n }}",
        "{% with a = b.c %}{% filter upper %}{{ a.d }}{% endfilter %}{% endwith %}{{ v|tojson }}",
    ],
)
def test_generated_samples_fit_the_template(app, body):
    app.templates({"p.j2": body})
    report = app.report("import", "--undefined", "strict", "--dry-run", exit_code=0)
    assert report["prompts"][0]["samples"] >= 3
    assert report["prompts"][0]["notes"] == []
    assert list(app.files()) == ["old/p.j2"]


def test_random_templates_import_and_render_as_jinja2_does(app):
    compared = 0
    kinds = {name: kind for kind, names in NAMES.items() for name in names}
    for seed in range(12):
        random = Random(seed)
        prelude, (body,), partials = Grammar(random).prompt(1)
        for name, text in {**partials, "p.j2": f"{prelude}.{body}"}.items():
            app.write(f"{seed}/{name}", text)
        report = app.report("import", "--into", f"{seed}/new", path=f"{seed}/p.j2")
        assert {d["rule"] for d in report["diagnostics"]} <= {"render-error", "unsupported"}
        if not report["prompts"]:
            continue
        prompt = Application(app.root / f"{seed}/new").load()["p"]
        for _ in range(5):
            values = {name: random.choice(VALUES[kind]) for name, kind in kinds.items()}
            taken = {it.name: values[it.name] for it in prompt.artifact.inputs if it.name in values}
            try:
                expected = app.jinja("p.j2", values, root=str(seed), optimized=False)
            except Exception:
                continue
            assert prompt.render(**taken).text == expected, seed
            compared += 1
    assert compared >= 15


def test_no_input_is_given_a_type_that_would_refuse_a_working_call(app):
    app.templates({"p.j2": "{{ a }}{% for x in b %}{{ x }}{% endfor %}{% if is_c %}!{% endif %}"})
    values = {"a": date(2027, 1, 2), "b": "xy", "is_c": SimpleNamespace(a=1)}
    prompt = app.imported()["p"]
    assert prompt.render(**values).text == "2027-01-02xy!"
    assert prompt.render(a=None).text == "None"


def test_under_strict_only_a_guarded_input_is_optional(app):
    app.templates({"p.j2": "{{ a }}{{ b|default('-') }}{% if c is defined %}{{ c }}{% endif %}"})
    prompt = app.imported("--undefined", "strict")["p"]
    assert prompt.render(a=1).text == "1-"
    with pytest.raises(InputError, match="missing input 'a'"):
        prompt.render()


def test_the_applications_filters_are_declared(app):
    app.templates({"p.j2": "{{ q|redact('#') }} {{ xs|map('json')|join }}"})
    filters = {"redact": lambda text, mask: mask * len(text), "json": lambda x: f"<{x}>"}
    assert app.imported(filters=filters)["p"].render(q="ab", xs=[1]).text == "## <1>"


@pytest.mark.parametrize(
    "include",
    [
        "{% include 'lang/' ~ lang ~ '.j2' %}",
        "{% include './lang/' + lang + '.j2' %}",
        "{% include 'lang/%s.j2' % lang %}",
        "{% set file = 'lang/{}.j2'.format(lang) %}{% include file %}",
        "{% include ['lang/' ~ lang ~ '.j2', 'lang/en.j2'] %}",
        "{% include 'lang/tr.j2' if lang == 'tr' else 'lang/en.j2' %}",
        "{% include {'en': 'lang/en.j2', 'tr': 'lang/tr.j2'}['tr'] %}{{ lang }}",
        "{% for code in ['en', 'tr'] %}{% include 'lang/' ~ code ~ '.j2' %}{% endfor %}{{ lang }}",
        "{% extends 'lang/' ~ lang|default('en') ~ '.j2' %}",
    ],
)
def test_a_computed_include_gets_its_choices_from_the_files(app, include):
    app.templates({"p.j2": include, "lang/en.j2": "Hi {{ who }}", "lang/tr.j2": "Selam {{ who }}"})
    prompt = app.imported()["p"]
    for values in ({"lang": "en", "who": "A"}, {"lang": "tr", "who": "A"}):
        assert prompt.render(**values).text == app.jinja("p.j2", values)


@pytest.mark.parametrize("body", ["{% include which %}", "{% include which ignore missing %}"])
def test_choices_that_cannot_be_guessed_can_be_given(app, body):
    app.templates({"p.j2": body, "a.txt": "A{{ x }}", "b.txt": "B"})
    report = app.report("import", "--dry-run", exit_code=1)
    assert "--choices which=" in report["diagnostics"][0]["help"]
    prompt = app.imported("--choices", "which=a.txt,b.txt")["p"]
    assert prompt.render(which="a.txt", x=1).text == "A1"


def test_a_fault_of_layout_is_allowed_in_the_header_until_that_line_goes(app):
    app.templates({"p.j2": "{{ question }}\n" + POLICY})
    assert by_name(app.report("import", exit_code=0))["p"]["allow"] == ["stranded-text"]
    assert app.diagnostics() == []
    source = app.root / "prompts/p.prompt.j2"
    source.write_text(source.read_text().replace("allow =", "# allow ="))
    assert [d["rule"] for d in app.diagnostics()] == ["stranded-text"]


def test_what_cannot_be_carried_over_is_listed_and_the_rest_builds(app):
    broken = {
        "bad.yaml": "prompt: [{{ a }}",
        "changes.j2": "{% set _ = xs.append(1) %}{{ xs }}",
        "clock.j2": "{{ now() }}",
        "cycle.j2": "{% include 'cycle.j2' %}",
        "escape.j2": "{% include '../secret.txt' %}",
        "function.j2": "{{ helper(1) }}",
        "huge.j2": "{{ 'a' * 10 ** 10 }}",
        "key.j2": f"Use {KEY}.",
        "latin.j2": b"caf\xe9",
        "lost.j2": "{% include 'gone.j2' %}",
        "nested.j2": "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "open.j2": "{% if a %}",
        "python.j2": "{{ ''.__class__.__mro__[1].__subclasses__() }}",
        "tags.j2": "{% user %}a{% enduser %}",
    }
    app.write("secret.txt", "secret")
    app.templates({**broken, "good.j2": "{{ a }}"})
    report = app.report("import", exit_code=1)
    assert report["left_out"] == [f"old/{name}" for name in broken]
    assert report["files"] == ["promptc.toml", "prompts/good.prompt.j2"]
    assert app.load()["good"].render(a=1).text == "1"
    assert KEY not in json.dumps(report) + app.run("import", "old").output


def test_a_partial_that_needs_its_includer_is_copied_and_is_no_prompt(app):
    app.templates(
        {
            "p.j2": "{% macro m() %}M{% endmacro %}{% include 'part.j2' %}{% include 'x.yaml' %}",
            "part.j2": "{{ m() }}",
            "x.yaml": "{% if a %}a: {{ a }}{% endif %}",
        }
    )
    assert list(by_name(app.report("import", exit_code=0))) == ["p"]
    assert app.load()["p"].render(a=1).text == "Ma: 1"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("p.prompt.j2", "Mine"), ("p@2.prompt.j2", "Mine"), ("P.prompt.j2", "Mine")),
        *(("parts/a.txt", "Mine"), ("parts", "A file"), ("Parts/b.txt", ""), ("maybe.txt", "")),
    ],
)
def test_it_overwrites_nothing_and_breaks_no_project(app, name, content):
    body = "{% include 'parts/a.txt' %}{% include 'maybe.txt' ignore missing %}"
    app.templates({"p.j2": body, "parts/a.txt": "Old"})
    app.write("promptc.toml", "")
    app.write(f"prompts/{name}", content)
    before = app.files()
    assert app.report("import", exit_code=1)["left_out"] == ["old/p.j2"]
    assert app.files() == before


def test_it_neither_reads_nor_writes_through_a_link(app, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "private.j2").write_text("Private")
    app.templates({"sub/p.j2": "A", "q.j2": "{% include 'link.j2' %}"})
    app.write("prompts/keep.txt", "")
    (app.root / "old/link.j2").symlink_to(tmp_path / "private.j2")
    (app.root / "prompts/sub").symlink_to(tmp_path / "outside")
    report = app.report("import", exit_code=1)
    assert (len(report["left_out"]), report["files"]) == (3, [])


def test_names_that_would_clash_or_not_travel_are_changed(app):
    app.templates(dict.fromkeys(("a.j2", "a.md", "b@2.j2", "con.j2", "x.prompt.jinja"), "{{ a }}"))
    names = list(by_name(app.report("import", exit_code=0)))
    assert names == ["a", "a-md", "b-2", "con-", "x"]
    assert app.diagnostics() == []


def test_a_name_in_the_projects_vars_is_noted(app):
    app.write("promptc.toml", '[vars]\ncompany = "Acme"')
    app.templates({"p.j2": "{{ company }} {{ q }}"})
    assert "`company`" in by_name(app.report("import", exit_code=0))["p"]["notes"][0]
    assert app.load()["p"].render(q="?").text == "Acme ?"


def test_the_users_samples_are_compared_and_never_written_or_shown(app):
    app.templates(
        {"a.j2": "{{ x.split('|')[3] }}", "b.j2": "{% if y == x %}{{ y.upper }}{% endif %}"}
    )
    app.write("calls.jsonl", '{"x": "1|2|3|private"}\n{"x": "private", "y": "private"}\n')
    report = app.report("import", "--inputs", "calls.jsonl", exit_code=1)
    assert by_name(report)["a"]["given_samples"] == 2
    assert "your sample 2" in report["diagnostics"][0]["message"]
    assert "private" not in json.dumps(report) + (app.root / "prompts/a.prompt.j2").read_text()
    app.write("calls.json", "[1]")
    assert app.run("import", "old", "--inputs", "calls.json").exit_code == 2


def test_with_no_sample_that_renders_it_does_not_claim_equality(app):
    app.templates({"p.j2": "{{ x.split('|')[3].strip() }}"})
    assert by_name(app.report("import", "--dry-run"))["p"]["equal"] is None
    assert "not compared" in app.run("import", "old").stdout


def test_a_template_that_would_loop_for_hours_is_not_waited_for(app):
    loop = "{% for i in range(n * 9000) %}"
    app.templates({"p.j2": loop * 3 + "{% endfor %}" * 3 + "."})
    assert by_name(app.report("import", "--undefined=strict"))["p"]["equal"] is None


def test_a_prompt_that_would_differ_is_left_out(app, monkeypatch):
    app.templates({"p.j2": "One\n{{ a|length }}"})
    render = jinja2.Template.render
    monkeypatch.setattr(jinja2.Template, "render", lambda *given: render(*given) + " ")
    report = app.report("import", exit_code=1)
    assert "differ from line 2" in report["diagnostics"][0]["message"]
    assert report["files"] == []


FIELDS = {
    "agents.yml": "model: gpt-4o\napi_key: '{{ k }}'\nrun: ${{ ci }}\nagent:\n"
    "  system_prompt: You are very kind.\n  ask: |\n    Q: {{ q }}\n\n"
    "  turns:\n    - {role: user, content: Hello}\n",
    "review.toml": '[pr]\nlimit = 3\nuser = """\r\nDiff:\r\n{{ diff|trim }}\r\n"""\n',
    "compose.yaml": "services: [not, a, prompt",
}


def test_fields_that_hold_templates_become_prompts(app):
    app.templates(FIELDS)
    names = ["agents/agent/system_prompt", "agents/agent/ask", "agents/agent/turns/0/content"]
    assert list(by_name(app.report("import", exit_code=0))) == [*names, "review/pr/user"]
    prompts = app.load()
    assert prompts[names[1]].render(q="?").text == "Q: ?"
    assert prompts["review/pr/user"].render(diff=" + ").text == "Diff:\n+"


def test_files_and_fields_can_be_chosen(app):
    app.templates({**FIELDS, "fixed.text2": "No tag."})
    report = app.report("import", "--match", "*.yml", "--match", "*.text2", "--field", "*.ask")
    assert list(by_name(report)) == ["agents/agent/ask", "fixed"]


def test_an_input_may_have_the_name_of_a_global(app):
    app.templates(
        {"pods.j2": "{{ namespace.name }} {{ dict }}{% for n in range(2) %}.{% endfor %}"}
    )
    request = app.imported()["pods"].render(namespace={"name": "prod"}, dict="d")
    assert request.text == "prod d.."
