import pytest

from tests.diff.edits import make_shop


@pytest.fixture
def shop(project):
    return make_shop(project)
