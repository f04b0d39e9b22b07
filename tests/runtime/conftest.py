import pytest

import promptc
from tests.loopback import Loopback
from tests.projects import ScratchProject
from tests.runtime.sources import load_chat


@pytest.fixture(scope="session")
def chat_build(tmp_path_factory):
    project = ScratchProject(tmp_path_factory.mktemp("chat"))
    load_chat(project)
    return project.root / "build"


@pytest.fixture
def prompts(chat_build):
    return promptc.load(chat_build)


@pytest.fixture
def prompt(prompts):
    return prompts["p"]


@pytest.fixture
def server():
    with Loopback() as server:
        yield server
