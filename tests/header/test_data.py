from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptc.compiler.sources import MAX_FILE_BYTES
from tests.header.reading import fault, read, sound, words

ROWS = [{"soru": "Kargo, ücretli mi?", "yanıt": "Hayır;\nücretsiz."}, {"soru": "007", "yanıt": ""}]
CSV = 'soru,yanıt\n"Kargo, ücretli mi?","Hayır;\nücretsiz."\n007,\n'
SEMICOLONS = 'soru;yanıt\nKargo, ücretli mi?;"Hayır;\nücretsiz."\n007;\n'
VALUE = {"b": [1, 2.5, True], "a": "ş"}
FILES = {
    "d.json": '{"b": [1, 2.5, true],\n "a": "ş"}\n',
    "d.toml": 'b = [1, 2.5, true]\na = "ş"\n',
    "d.YML": "---\nb: [1, 2.5, true]\na: ş\n",
}


def value_of(name, content, options=""):
    return sound(f"data.x = {{ file = '{name}' {options} }}", {name: content}).constants["x"]


def as_windows_saves(text):
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize("save", [str, as_windows_saves])
@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        *((name, text, VALUE) for name, text in FILES.items()),
        ("d.jsonl", '{"a": 1}\n\n[2]\n', [{"a": 1}, [2]]),
        ("iade_politikası.md", "# İade\n{{ as is }}\n", "# İade\n{{ as is }}\n"),
        ("d.csv", CSV, ROWS),
        ("d.csv", SEMICOLONS, ROWS),
        ("d.csv", "sep=;\n" + SEMICOLONS, ROWS),
        ("d.csv", "\n;\n" + SEMICOLONS + ";\n\n  \n", ROWS),
        ("d.csv", SEMICOLONS.replace("?;", "?\t").replace("u;", "u\t").replace("7;", "7\t"), ROWS),
        ("d.csv", ",a , b,,\n,1, 2,,\n", [{"a": "1", "b": "2"}]),
        ("d.csv", "a,b\n1, indented\n", [{"a": "1", "b": " indented"}]),
        (
            "d.csv",
            "price, net;unit\n1,5;kg\n2;g\n",
            [{"price, net": "1,5", "unit": "kg"}, {"price, net": "2", "unit": "g"}],
        ),
        ("d.csv", "name\na;b\n", [{"name": "a;b"}]),
        ("d.csv", "a,b\n", []),
        ("d.tsv", "a\tb\n1,2\t3\n", [{"a": "1,2", "b": "3"}]),
    ],
)
def test_a_file_gives_the_same_value_however_it_was_saved(save, name, text, expected):
    assert repr(value_of(name, save(text))) == repr(expected)


def test_yaml_is_version_1_2_with_aliases():
    text = "a: &a {x: no, y: 1:30, z: 1e3, d: 2027-01-04, e: =}\nb: {<<: *a, x: ~}\n3: *a\n"
    inner = {"x": "no", "y": "1:30", "z": 1000.0, "d": date(2027, 1, 4), "e": "="}
    assert value_of("d.yaml", text) == {"a": inner, "b": {**inner, "x": None}, 3: inner}


@pytest.mark.parametrize("encoding", ["cp1254", "utf-16", "ISO-8859-9"])
def test_an_encoding_is_declared_and_never_guessed(encoding):
    data = CSV.encode(encoding)
    assert value_of("d.csv", data, f", encoding = '{encoding}'") == ROWS
    assert "encoding =" in fault("data.x = 'd.csv'", {"d.csv": data}).help


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "unicode_escape", ""])
def test_only_encodings_of_text_are_taken(encoding):
    diagnostic = fault(f"data.x = {{ file = 'd', encoding = '{encoding}' }}", {"d": "x"})
    assert "is not an encoding" in diagnostic.message


def test_a_format_and_a_delimiter_can_be_declared():
    assert value_of("d.json", "[1]", ", format = 'text'") == "[1]"
    assert value_of("d.csv", "a,b;c\n1,2;3\n", ", delimiter = ';'") == [{"a,b": "1,2", "c": "3"}]


def test_a_glob_maps_paths_to_values_in_sorted_order():
    files = {
        "d/b.md": "B",
        "d/sub/c.md": "C",
        "d/a.md": "A",
        "d/Z.md": "Z",
        "d/a.MD": "",
        "[x].md": "X",
    }
    constants = sound(
        "[data]\nflat = 'd/*.md'\ndeep = '/./d/**/?.md'\nodd = '[x].md'", files
    ).constants
    assert list(constants["flat"].items()) == [("d/Z.md", "Z"), ("d/a.md", "A"), ("d/b.md", "B")]
    assert list(constants["deep"]) == ["d/Z.md", "d/a.md", "d/b.md", "d/sub/c.md"]
    assert constants["odd"] == "X"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("data/FAQ.csv", "did you mean 'data/faq.csv'"),
        ("faq.csv", "did you mean 'data/faq.csv'"),
        ("data\\faq.csv", "did you mean 'data/faq.csv'"),
        ("data/*.md", "no file in prompts/ matches"),
        ("../promptc.toml", "outside prompts/"),
        ("data/../../x", "outside prompts/"),
        ("/home/data/faq.csv", "no file 'home/data/faq.csv' in prompts/"),
        (".env", "start with a dot"),
    ],
)
def test_a_file_that_is_not_there_is_reported_at_its_key(name, said):
    diagnostic = fault(f"[data]\nx = '{name}'", {"data/faq.csv": CSV})
    assert (diagnostic.file, diagnostic.line) == ("prompts/p.prompt.j2", 3)
    assert said in words(diagnostic)


def bomb(form):
    rows = (f"a{n + 1}: &a{n + 1} {form.format(', '.join([f'*a{n}'] * 9))}\n" for n in range(30))
    return "a0: &a0 {k: v}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("name", "text", "line", "said"),
    [
        ("d.json", '{"a": 1,\n"b": {"c": 1,\n"c": 2}}', 3, "b.c is a duplicate key"),
        ("d.json", "[1,\n[2,\nNaN]]", 3, "[1][1] is not a finite number"),
        ("d.json", '{"a":\n"\\ud83d"}', 2, "surrogate"),
        ("d.json", "[\n99999999999999999999999]", 2, "64 bits"),
        ("d.json", "9" * 5000, 1, "64 bits"),
        ("d.json", '{"a": 1,\n// why\n}', 2, "no comments"),
        ("d.json", "{}\n{}", 2, ".jsonl"),
        ("d.json", "[" * 100 + "]" * 100, 1, "nested more than 64"),
        ("d.json", "[" * 100_000, 1, "nested more than 64"),
        ("d.jsonl", "1\n2\n{", 3, "invalid JSON"),
        ("d.toml", "a = 1\na = 2", 2, "duplicate"),
        ("d.yaml", "a: 1\nb: 2\na: 3", 3, "duplicate key"),
        ("d.yaml", "a: &a {}\nb:\n  <<: *a\n  c: 1\n  c: 2", 5, "duplicate key"),
        ("d.yaml", "a:\n\t- 1", 2, "indent with spaces"),
        ("d.yaml", "a: 1\n---\nb: 2", 2, "one document"),
        ("d.yaml", "a: 1\nb: !!set {x}", 2, "!!set is not plain data"),
        ("d.yaml", "a: !!python/name:len ''", 1, "not plain data"),
        ("d.yaml", "a: 1\nb: 2027-02-30", 2, "not a valid timestamp"),
        ("d.yaml", "a:\n  - 1\n  - .inf", 3, "a[1] is not a finite number"),
        ("d.yaml", "a: {{ name }}", 1, "in quotes"),
        ("d.yaml", "a: &a [*a]", 1, "alias of itself"),
        ("d.yaml", "[" * 3000, 1, "nested more than 64"),
        ("d.yaml", bomb("[{}]"), 8, "aliases expand"),
        ("d.yaml", bomb("{{<<: [{}]}}"), 8, "aliases expand"),
        ("d.yaml", "\n", 1, "empty"),
        ("d.yaml", "a:\xa01\nb: 2", 2, "no-break space"),
        ("d.json", "```json\n{}\n```", 1, "code fence"),
        ("d.csv", ",,\n", 1, "empty"),
        ("d.csv", "Our FAQ\na,b\n1,2\n", 2, "title"),
        ("d.csv", "Our FAQ\na;b\n1;2\n", 1, "title"),
        ("d.csv", "Our FAQ,\na,b\n1,2\n", 2, "title"),
        ("d.csv", "a,b\n1,2\n3\n", 3, "has 1 cells"),
        ("d.csv", "a,b\n1,2\na,b\n", 3, "repeats"),
        ("d.csv", ",a\n0,x\n", 1, "column 1 has values but no name"),
        ("d.csv", "a,a\n1,2\n", 1, "two columns"),
        ("d.csv", 'a,b\n1,2\n"3,4\n5,6\n', 3, "quotes"),
        ("d.csv", "a,b;c\n1,2;3\n", 1, "delimiter could be"),
        ("d.txt", b"ok\r\nok\r\n\xe9", 3, "0xE9"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_faulty_file_is_reported_at_its_line(name, text, line, said):
    diagnostic = fault(f"data.x = '{name}'", {name: text})
    assert (diagnostic.file, diagnostic.line) == (f"prompts/{name}", line)
    assert said in words(diagnostic)


def test_a_ten_megabyte_document_is_real_use():
    text = "word " * 2**21
    assert value_of("d.md", text) == text
    assert value_of("d.csv", f"a,b\n1,{text}\n") == [{"a": "1", "b": text}]
    assert fault("data.x = 'd.md'", {"d.md": b"x" * (MAX_FILE_BYTES + 1)}).rule == "limit-exceeded"


PIECES = st.sampled_from(
    [
        *"[]{},;:\"'\n\t-&*!?|>%#= a1\\\x85",
        "<<",
        ": ",
        "- ",
        "!!int ",
        "!!map ",
        "!!str ",
        "&a ",
        "*a ",
        "%YAML 1.3\n",
        "---\n",
        "sep=",
    ]
)


@settings(max_examples=500)
@given(st.sampled_from(["json", "jsonl", "yaml", "toml", "csv"]), st.lists(PIECES, max_size=12))
def test_any_text_gives_a_value_or_a_diagnostic(ending, pieces):
    header, diagnostics = read(f"data.x = 'd.{ending}'", {f"d.{ending}": "".join(pieces)})
    assert ("x" in header.constants) == (not diagnostics)
