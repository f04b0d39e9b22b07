import base64

import pytest

import promptc
from tests.projects import POLICY, ScratchProject
from tests.runtime.rejections import check
from tests.runtime.sources import MODELS, PDF, PNG, send

ENCODED = base64.b64encode(PNG).decode()


@pytest.fixture(scope="module")
def prompt(tmp_path_factory):
    project = ScratchProject(tmp_path_factory.mktemp("media"))
    header = """[inputs]
paper = { type = "document", per = "session", optional = true }
photo = { type = "image", optional = true }
q = { type = "string", default = "What is it?" }"""
    user = "{% media paper %}\n{% media photo %}\n{{ q }}"
    project.prompt(
        f"{{% system %}}{POLICY}{{% endsystem %}}{{% user %}}{user}{{% enduser %}}", header
    )
    return project.load()["p"]


def test_every_form_of_an_image_gives_the_same_block(prompt, tmp_path):
    (tmp_path / "a.jpg").write_bytes(PNG)
    source = {"type": "base64", "media_type": "image/png", "data": ENCODED}
    block = {"type": "image", "source": source}
    forms = (
        PNG,
        bytearray(PNG),
        tmp_path / "a.jpg",
        f"data:image/png;base64,{ENCODED}",
        source,
        block,
    )
    for photo in forms:
        assert prompt.render(photo=photo).anthropic()["messages"][0]["content"][0] == block


@pytest.mark.parametrize("api", MODELS)
@pytest.mark.parametrize("paper", [PDF, "ünï".encode()])
def test_media_leaves_no_blank_block(prompt, api, paper):
    check(
        api, send(prompt.render(photo=PNG, paper=paper), api), claude=not api.startswith("openai")
    )
    check(api, send(prompt.render(photo=PNG, q=""), api), claude=not api.startswith("openai"))


def test_a_document_is_part_of_the_prefix(prompt):
    first, same, other = (prompt.render(paper=paper) for paper in (PDF, bytearray(PDF), PDF + b"."))
    assert first.prefix_hashes == same.prefix_hashes != other.prefix_hashes
    assert "cache_control" in first.anthropic()["messages"][0]["content"][0]


def test_converse_has_rules_of_its_own(prompt):
    blocks = send(prompt.render(paper=b"plain text"), "bedrock")["messages"][0]["content"]
    assert [list(block) for block in blocks] == [["document"], ["text"]]
    for values in ({"photo": "https://example.com/a.png"}, {"paper": PDF, "q": ""}):
        with pytest.raises(promptc.RenderError, match="Converse"):
            send(prompt.render(**values), "bedrock")


def test_what_is_not_media(prompt, tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    photos = (str(tmp_path / "a.png"), tmp_path / "none", PDF, b"text", b"", 7, {"data": "!"})
    for values in (*({"photo": photo} for photo in photos), {"paper": PNG}, {"paper": b"\xff\xfe"}):
        with pytest.raises(promptc.InputError, match=f"input '{min(values)}' must be"):
            prompt.render(**values)
