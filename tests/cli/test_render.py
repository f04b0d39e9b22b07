import base64
import json
from datetime import date

import pytest

from tests.projects import POLICY

HEADER = """\
[inputs]
lang = { choices = ["en", "tr"], default = "en" }
day = { type = "date", optional = true }
n = { type = "integer", optional = true }
tags = { type = "list", optional = true }
vip = { type = "boolean", default = false }
q = "string"
"""
BODY = (
    "{% system %}" + POLICY + "{% endsystem %}{% user %}{{ lang }}|{{ day.year if day }}|"
    "{{ n + 1 if n }}|{{ tags | join('+') }}|{{ vip }}|{{ q }}{% enduser %}"
)
PNG = b"\x89PNG\r\n\x1a\n0000"


@pytest.fixture(autouse=True)
def prompt(project):
    project.prompt(BODY, HEADER)


def turn(project, *options):
    result = project.run("render", "p", "--format", "text", *options)
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()[-1]


def batch(project, name, content, *options):
    project.write(name, content)
    result = project.run("render", "p", "--each", name, *options)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    "api", ["anthropic", "openai_chat", "openai_responses", "gemini", "bedrock", "litellm"]
)
def test_it_prints_what_the_loader_gives(project, api):
    options = ("--to", api, "--model", "m", "--set", "q=Neredé?", "--set", "day=2027-01-04")
    printed = json.loads(project.run("render", "p", *options).stdout)
    assert printed == project.load()["p"].render(q="Neredé?", day=date(2027, 1, 4)).to(
        api, model="m"
    )


def test_set_reads_each_type(project):
    pairs = ("lang=tr", "day=2027-01-04", "n=41", 'tags=["a","b"]', "vip=Yes", "q= a=b ")
    assert turn(project, *(f"--set={pair}" for pair in pairs)) == "tr|2027|42|a+b|True| a=b "


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.json", '\ufeff{"day": "2027-01-04",\r\n"q": "x", "n": 1}'),
        ("in.toml", 'day = 2027-01-04\nq = "x"\nn = 1'),
        ("in.yml", "day: 2027-01-04\nq: x\nn: 1"),
    ],
)
def test_set_wins_over_a_file(project, name, content):
    project.write(name, content)
    project.write("q.txt", "Long text")
    options = ("--inputs", name, "--set", "n=6", "--set-file", "q=q.txt")
    assert turn(project, *options) == "en|2027|7||False|Long text"


@pytest.mark.parametrize(
    ("options", "content", "words"),
    [
        ((), "", "missing input 'q'"),
        (("--set", "q"), "", "NAME=VALUE"),
        (("--set", "qq=SECRET"), "", "did you mean 'q'"),
        (("--set", "n=1,5SECRET"), "", "'n' must be a whole number"),
        (("--set", "day=01/02/2027"), "", "year first"),
        (("--set", "tags=SECRET"), "", "must be JSON"),
        (("--set", "q=\udcff"), "", "surrogate"),
        (("--inputs", "in.json"), '{"q": "SECRET",\n}', "in.json:2: invalid JSON"),
        (("--inputs", "in.json"), '["SECRET"]', "an object of inputs"),
        (("--inputs", "in.json"), '{"q": "a", "q": "SECRET"}', "duplicate"),
        (("--inputs", "in.json"), "[" * 100_000, "nested"),
        (("--inputs", "missing.json"), "", "missing.json"),
        (("--each", "in.json", "--encoding", "nope"), "", "not an encoding"),
    ],
    ids=range(13),
)
def test_a_bad_input_is_named_and_never_quoted(project, options, content, words):
    project.write("in.json", content)
    result = project.run("render", "p", *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
    assert "SECRET" not in result.stderr


def test_the_applications_filters_are_imported(project):
    project.prompt("{{ q | shout }}", '[jinja]\nfilters = ["shout"]\n[inputs]\nq = "string"')
    assert "--filter shout=" in project.run("render", "p", "--set", "q=a b").stderr
    assert turn(project, "--set", "q=a b", "--filter", "shout=string:capwords") == "A B"


def test_media_is_a_path_that_rows_cannot_point_elsewhere(project):
    project.prompt("{% user %}{% media photo %}What?{% enduser %}", '[inputs]\nphoto = "image"')
    project.write("cases/cat.png", PNG)
    project.write("private.png", PNG)
    encoded = base64.b64encode(PNG).decode()
    assert encoded in project.run("render", "p", "--to=bedrock", "--set=photo=private.png").stdout
    assert encoded in json.dumps(batch(project, "cases/rows.csv", "photo\ncat.png\n"))
    project.write("cases/rows.csv", "photo\n../private.png\n")
    assert project.run("render", "p", "--each", "cases/rows.csv").exit_code == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.jsonl", '{"q": "a, \\"b\\"\\nç", "n": 1}\n\n{"q": "c", "day": "2027-01-04"}'),
        ("r.txt", '\ufeff{"q": "a, \\"b\\"\\nç", "n": 1}\r\n{"q": "c", "day": "2027-01-04"}\r\n'),
        ("r.csv", 'q,n,day\n"a, ""b""\nç",1,\nc,,2027-01-04\n'),
        ("r.CSV", '\ufeffQ; N ;Day;;\r\n"a, ""b""\r\nç"; 1;;;\r\n;;;;\r\nc;;2027-01-04;;\r\n'),
        ("r.csv", 'sep=|\rq|n|day\r"a, ""b""\rç"|1|\rc||2027-01-04'),
        ("r.tsv", '\nq\tn\tday\n"a, ""b""\nç"\t1\t\nc\t\t2027-01-04\n'),
    ],
)
def test_rows_as_people_save_them(project, name, content):
    prompt = project.load()["p"].bind(lang="tr")
    assert batch(project, name, content, "--set", "lang=tr") == [
        {"custom_id": "row-1", "params": prompt.render(q='a, "b"\nç', n=1).anthropic()},
        {"custom_id": "row-2", "params": prompt.render(q="c", day=date(2027, 1, 4)).anthropic()},
    ]


def test_a_column_that_is_no_input_is_left_out_with_one_warning(project):
    plain = batch(project, "r.csv", 'q,n\n"a, b",1\nc,2\n')
    assert batch(project, "r.csv", 'score, q, n\n5, "a, b", 1.0\n4, c, 2.0\n') == plain
    warnings = project.run("render", "p", "--each", "r.csv").stderr
    assert warnings == "warning: 'score' is not an input, and is left out\n"


def test_an_openai_batch_with_the_rows_own_ids(project):
    options = ("--to", "openai_chat", "--model", "gpt-6-sol", "--ignore", "expected")
    content = "id,q,expected\nA7,ş,x\n".encode("cp1254")
    (line,) = batch(project, "r.csv", content, *options, "--encoding", "cp1254")
    body = project.load()["p"].render(q="ş").openai_chat(model="gpt-6-sol")
    assert line == {
        "custom_id": "A7",
        "method": "POST",
        "url": "/v1/chat/completions",
        "body": body,
    }
    assert batch(project, "r.jsonl", '{"q": "a", "n": 5}', "--id", "n")[0]["custom_id"] == "5"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("r.jsonl", "", "r.jsonl:1: there are no rows"),
        ("r.jsonl", '{"q": "a"}\n\n{"q": 1}\n', "r.jsonl:3: p@1: input 'q' must be a string"),
        ("r.jsonl", '{"q": "a"}\n{"q":\n', "r.jsonl:2: invalid JSON"),
        ("r.jsonl", '{"q": "a", "n": NaN}', "finite"),
        ("r.jsonl", '{"q": "a", "id": 1}\n{"q": "a", "id": "1"}', "r.jsonl:2: an earlier row"),
        ("r.jsonl", '{"q": "a", "id": 1}\n{"q": "a"}', "r.jsonl:2: this row has no id"),
        ("r.json", '[{"q": "a"}]', "an object of inputs"),
        ("r.csv", "Export\nq\na\n", "r.csv:1: the first row must name the columns"),
        ("r.csv", "q,q\na,b\n", "two columns"),
        ("r.csv", "q,tag\na,[]\n", "did you mean 'tags'"),
        ("r.csv", "q,n\n", "there are no rows"),
        ("r.csv", 'q,n\n"a\nb",1\nc,d,2\n', "r.csv:4: this row has 3 cells"),
        ("r.csv", 'q\n"a\nb\n', "r.csv:2: the quotes"),
        ("r.csv", "q\nş\n".encode("cp1254"), "--encoding"),
        ("r.csv", "q\na\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_a_bad_row_is_reported_with_its_line(project, name, content, words):
    project.write(name, content)
    result = project.run("render", "p", "--each", name)
    assert result.exit_code == 2
    assert words in result.stderr
