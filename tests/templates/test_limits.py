"""A runaway template gets a diagnostic, and a large honest one builds."""

import subprocess
import sys

import pytest

from promptc import RenderError
from tests.templates.compiling import compiled, declaring, prompt_of, render


def doubling(first, step):
    return f"{{% set a = {first} %}}" + f"{{% set a = {step} %}}" * 60


RUNAWAYS = {
    "power": "{{ 9 ** (9 ** 9) }}",
    "repeat": "{{ 'x' * 10**10 }}",
    "list": "{{ [0] * 10**10 }}",
    "range": "{% for i in range(10**12) %}{% endfor %}",
    "nested ranges": "{% for a in range(99999) %}" * 2 + "{% endfor %}" * 2,
    "nested ranges with an input": "{% for a in range(99999) %}{% for b in range(99999) %}{{ q }}"
    "{% endfor %}{% endfor %}",
    "ranges by choice": "{% for a in range(n) %}{% for b in range(n) %}.{% endfor %}{% endfor %}\n",
    "filters in a loop": "{% for a in range(99999) %}{{ range(99999)|map('string')|list|length }}"
    "{% endfor %}",
    "large text in a loop": "{% for a in range(99999) %}{{ 'x' * 10**7 }}{% endfor %}",
    "nested tags": "{% if q %}" * 5000 + "{% endif %}" * 5000,
    "nested roles": "{% user %}" * 5000 + "{% enduser %}" * 5000,
    "brackets": "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
    "operators": "{{ " + "q + " * 5000 + "q }}",
    "loops": "{% for i in q %}" * 21 + "." + "{% endfor %}" * 21,
    "branches": "{% if q %}" + "{% elif q %}" * 5000 + "{% endif %}",
    "tokens": "{{ 1 }}" * 200_000,
    "digits": "{{ " + "9" * 5000 + " }}",
    "include cycle": "{% include 'ping' %}",
    "extends cycle": "{% extends 'child' %}",
    "import cycle": "{% import 'importer' as x %}",
    "macro": "{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}",
    "doubling macro": "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}"
    "{% endmacro %}{{ m(60) }}",
    "doubling text": doubling("'x'", "a ~ a"),
    "doubling input": doubling("q", "a ~ a"),
    "doubling list": doubling("[1]", "[a, a]"),
    "doubling number": doubling("9", "a * a"),
    "growing list": "{% set l = [1] %}{% for i in l %}{% do l.append(i) %}{% endfor %}",
    "list in itself": "{% set l = [] %}{% do l.append(l) %}{{ l }}",
    "center": "{{ 'x'|center(10**10) }}",
    "zfill": "{{ 'x'.zfill(10**10) }}",
    "percent": "{{ '%9999999999s' % 'x' }}",
    "star": "{{ '%*s' % (10**10, 'x') }}",
    "format": "{{ '{:9999999999}'.format('x') }}",
    "indent": "{{ 'a\nb'|indent(10**10) }}",
    "tojson": "{{ [1]|tojson(10**10) }}",
    "replace": "{{ ('x' * 10**6)|replace('x', 'y' * 10**6) }}",
    "join": "{{ range(10**6)|join('y' * 10**6) }}",
    "batch": "{{ [1]|batch(10**10, 0)|list }}",
    "slice": "{{ [1]|slice(10**9)|list }}",
    "round": "{{ 1.5|round(10**9, 'ceil') }}",
}
PARTIALS = {
    "ping": "{% include 'pong' %}",
    "pong": "{% include 'ping' %}",
    "child": "{% extends 'child' %}",
    "importer": "{% import 'importer' as x %}",
}
HEADER = '[inputs]\nq = "any"\nn = { choices = [99999] }'


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_is_stopped(name):
    found = compiled(RUNAWAYS[name], HEADER, partials=PARTIALS).diagnostics
    assert [d.rule for d in found if d.severity == "error"] == ["limit-exceeded"]


def test_a_cycle_is_named():
    (found,) = compiled("{% include 'ping' %}", partials=PARTIALS).diagnostics
    assert "prompts/ping" in found.message
    assert "prompts/pong" in found.message


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_the_command_reports_runaways_within_two_gigabytes(project):
    for number, name in enumerate(["power", "repeat", "large text in a loop", "doubling text"]):
        project.prompt(RUNAWAYS[name], name=f"p{number}")
    cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))"
    program = f"{cap}; from promptc.cli.main import main; main(['build'])"
    result = subprocess.run([sys.executable, "-c", program], cwd=project.root, capture_output=True)
    assert result.returncode == 1
    assert result.stdout.count(b"error[limit-exceeded]") == 4


@pytest.mark.parametrize(
    "expression", ["9 ** n", "'x' * n", "range(n)|list", "'x'|center(n)", "'{:{}}'.format(1, n)"]
)
def test_an_input_cannot_make_a_value_too_large_either(expression):
    with pytest.raises(RenderError, match="would"):
        render(f"{{{{ {expression} }}}}", n=10**10)


def test_endless_recursion_on_an_input_is_a_render_error():
    with pytest.raises(RenderError, match="too deep"):
        render("{% macro m(n) %}{% if n %}{{ m(n) }}{% endif %}{% endmacro %}{{ m(n) }}", n=1)


def test_a_runaway_in_dead_code_costs_nothing():
    assert render("{% if false %}{{ 9 ** (9 ** 9) }}{% endif %}ok") == "ok"


def test_a_ten_megabyte_document_builds():
    document = "A line of a long handbook, with {braces}.\n" * 250_000
    body = "{% include 'book' %}{{ copy|trim|length }}\n{{ q }}"
    prompt = prompt_of(body, declaring("q"), {"copy": document}, {"book": document})
    assert prompt.render(q="?").text == f"{document[:-1]}{len(document) - 1}\n?"


def test_a_table_earns_the_steps_to_loop_over_it(monkeypatch):
    monkeypatch.setattr("promptc.compiler.fold.budget.BASE_STEPS", 100)
    rows = [{"q": f"q{n}", "a": "a"} for n in range(500)]
    body = "{% for row in rows %}{{ loop.index }}. {{ row.q|upper }}: {{ row.a }}\n{% endfor %}"
    assert render(body, {"rows": rows}).endswith("500. Q499: a\n")
