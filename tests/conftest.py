import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.projects import ScratchProject

# No SDK may look beyond loopback for credentials, prices or headers.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return ScratchProject(tmp_path / "project")


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("PROMPTC_CORPUS")
    if not folder:
        pytest.skip("PROMPTC_CORPUS does not name a folder of third-party prompts")
    return Path(folder)
