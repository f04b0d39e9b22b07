import pytest

from tests.projects import POLICY


def places(report):
    return [(d["rule"], d["file"], d["line"], d["column"]) for d in report["diagnostics"]]


def test_it_follows_includes_reports_worst_first_and_writes_nothing(app):
    app.templates(
        {
            "a.j2": "{{ question }}\n" + POLICY,
            "b.j2": "Hi.\n{{ question }}\n" + POLICY * 3,
            "c.j2": "You are helpful.\n{% include 'parts/time.j2' %}",
            "d.j2": "{{ uuid4() }}",
            "parts/time.j2": "\nIt is {{ current_time }}.",
            "sound.j2": POLICY + "{{ question }}",
        }
    )
    before = app.files()
    assert places(app.report("lint", exit_code=1)) == [
        ("nondeterministic", "old/d.j2", 1, 4),
        ("clock-in-prefix", "old/parts/time.j2", 2, 10),
        ("stranded-text", "old/b.j2", 2, 4),
        ("stranded-text", "old/a.j2", 1, 4),
    ]
    assert app.files() == before
    text = app.run("lint", "old").stdout
    assert "from: old/c.j2" in text
    assert "guessed" in text
    assert "say so with --per" in text
    assert "which ends at old/b.j2:392" in text


@pytest.mark.parametrize(
    "expression",
    [
        *("now()", "datetime.now().year", "datetime.datetime.utcnow()", "date.today()"),
        *("uuid.uuid4()", "xs|random", "random.randint(1, 2)", "os.environ['A']", "lipsum()"),
    ],
)
def test_what_differs_on_each_call_is_nondeterministic(app, expression):
    app.templates({"p.j2": f"{{{{ {expression} }}}}"})
    assert [d["rule"] for d in app.report("lint")["diagnostics"]] == ["nondeterministic"]


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("user.j2", POLICY + "{{ question }} at {{ now }}"),
        ("system.j2", POLICY + "Today is {{ today.strftime('%F') }} on {{ platform.name }}."),
        ("p.j2", "{{ question }} {{ company }}"),
        ("system.j2", "{% if use_tools %}Use tools.{% endif %}\n" + POLICY),
        ("system.j2", "{# {{ now }} #}{% raw %}{{ now() }}{% endraw %}{{ q|redact }}"),
    ],
)
def test_a_sound_template_has_no_findings(app, name, body):
    app.templates({name: body})
    assert app.report("lint", exit_code=0)["diagnostics"] == []


def test_lifetimes_come_from_names_and_use_until_they_are_given(app):
    expected = {
        "today": "day",
        "customer_language": "variant",
        "companyName": "tenant",
        "user_profile": "session",
        "user_question": "request",
        "due_date": "request",
    }
    printed = "".join(f"{{{{ {name} }}}}" for name in expected)
    app.templates({"p.j2": "{% if terse %}.{% endif %}" + printed + POLICY})
    inputs = app.report("lint", exit_code=1)["templates"][0]["inputs"]
    assert {it["name"]: it["per"] for it in inputs} == {"terse": "variant", **expected}
    given = [f"--per={name}=variant" for name in expected]
    inputs = app.report("lint", *given, exit_code=0)["templates"][0]["inputs"]
    assert [it["name"] for it in inputs if it["guessed"]] == ["terse"]


def test_only_names_that_a_caller_gives_are_inputs(app):
    app.templates(
        {
            "p.j2": "{% from '_m.j2' import show %}{% set a = 1 %}{% set b = b|default(2) %}"
            "{% if c %}{% set d = 1 %}{% set e = 1 %}{% else %}{% set d = 2 %}{% endif %}"
            "{% for row in rows %}{% include '_row.j2' %}{% endfor %}"
            "{{ show(d ~ e ~ range(2)[0]) }}",
            "_row.j2": "{{ row }}{{ a }}{{ f }}",
            "_m.j2": "{% macro show(x) %}{{ x }}{{ later }}{% endmacro %}{% set later = 1 %}",
        }
    )
    inputs = {it["template"]: it["inputs"] for it in app.report("lint")["templates"]}
    assert {it["name"] for it in inputs["old/p.j2"]} == {"b", "c", "e", "f", "rows"}


@pytest.mark.parametrize(
    ("name", "content", "line", "column"),
    [
        ("p.j2", b"\xef\xbb\xbfOne\r\n\r\n  two {{ now() }}\r\n", 3, 10),
        ("p.yaml", "a: '{{ x }}'\nb:\n  text: |\n    One\n\n    two {{ now() }}\n", 6, 12),
        ("p.yaml", "b: >\n  One and\n  two {{ now() }}\n", 3, 10),
        ("p.yaml", "- text: Hi {{ a }}\n- text: Hi {{ now() }}\n", 2, 15),
        ("p.toml", 'a = 1\n[b]\ntext = "One \\"1\\"\\ntwo {{ now() }}"\n', 3, 27),
        ("p.toml", 'text = """\nOne\ntwo {{ now() }}"""\n', 3, 8),
        ("p.prompty", "---\nname: a\n---\nsystem:\nOne\n\nuser:\ntwo {{ now() }}\n", 8, 8),
    ],
)
def test_a_finding_has_its_place_in_the_users_own_file(app, name, content, line, column):
    app.templates({name: content})
    assert places(app.report("lint")) == [("nondeterministic", f"old/{name}", line, column)]


def test_a_clock_is_in_the_prefix_only_in_a_prompty_files_system_message(app):
    app.templates(
        {
            "a.prompty": "---\n---\nsystem:\nAt {{ now }}.\nuser:\n{{ q }}",
            "b.prompty": "---\n---\nsystem:\nYou are kind.\nuser:\n{{ q }} at {{ now }}.",
        }
    )
    assert places(app.report("lint")) == [("clock-in-prefix", "old/a.prompty", 4, 7)]


def test_a_broken_file_hides_no_other_finding(app):
    app.templates(
        {
            "latin.j2": b"caf\xe9",
            "lost.j2": "{% include 'gone.j2' %}",
            "open.j2": "\n{% if a %}",
            "real.j2": "{{ now() }}{{ question }}" + POLICY,
            "wide.txt": "{{ a }}".encode("utf-16"),
        }
    )
    assert {(d["rule"], d["file"][4:]) for d in app.report("lint")["diagnostics"]} == {
        ("unreadable-file", "latin.j2"),
        ("missing-file", "lost.j2"),
        ("syntax", "open.j2"),
        ("nondeterministic", "real.j2"),
        ("stranded-text", "real.j2"),
        ("unreadable-file", "wide.txt"),
    }


def test_a_templates_text_cannot_act_on_the_terminal(app):
    app.templates({"p.j2": "\x1b[2J{{ now() }}"})
    assert "<U+001B>[2J" in app.run("lint", "old").stdout


@pytest.mark.parametrize("command", ["lint", "import"])
def test_with_nothing_to_work_on_it_could_not_run(app, command):
    app.templates({"README.md": "{{ a }}", "main.py": "f'{{a}}'"})
    assert "no template" in app.report(command, exit_code=2)["error"]
    assert app.run(command, "nowhere").exit_code == 2
    assert app.run(command, "old", "--per", "a=year").exit_code == 2
    assert len(app.files()) == 2
