import json
import os

import jsonschema_rs
import pytest
import tomli

from promptc.artifact.model import LIFETIMES, REASONS
from promptc.diagnostics.model import Refusal
from promptc.project.build import compile_project
from promptc.project.config import CONFIG_SCHEMA, find_project, read_project
from promptc.providers.table import TTL_SECONDS
from tests.projects import REPOSITORY

SCHEMAS = REPOSITORY / "docs/schemas"


def validator(name):
    return jsonschema_rs.validator_for(json.loads((SCHEMAS / f"{name}.schema.json").read_bytes()))


def test_the_published_config_schema_is_the_one_that_builds_use():
    """PROMPTC_UPDATE=1 writes it again."""
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "promptc.toml"}
    text = json.dumps({**head, **CONFIG_SCHEMA}, indent=2) + "\n"
    if os.environ.get("PROMPTC_UPDATE"):
        (SCHEMAS / "promptc.schema.json").write_text(text)
    assert (SCHEMAS / "promptc.schema.json").read_text() == text


@pytest.mark.parametrize(
    ("toml", "valid"),
    [
        ("", True),
        ((REPOSITORY / "promptc.toml").read_text(encoding="utf-8"), True),
        ("labels.p.'canlı' = '2.1'\ntraffic.tenants = [0.5, 2]\ncache.day = 'off'", True),
        ("prices.'a/b'.read = 0\nmodels.'a/b'.minimum_tokens = 1\njinja.filters = ['f']", True),
        ("sources = 'x'", False),
        ("traffic.tenants = 1.5", False),
        ("traffic.tenants = []", False),
        ("labels.p.live = 1", False),
        ("labels.p.'a b' = '1'", False),
        ("prices.b.read = 1", False),
        ("jinja.filters = ['a b']", False),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_validator_agrees_with_a_build(tmp_path, toml, valid):
    assert validator("promptc").is_valid(tomli.loads(toml)) == valid
    try:
        read_project(tmp_path, toml.encode())
    except Refusal:
        assert not valid
    else:
        assert valid


def test_the_manifest_schema_fits_real_manifests_and_no_less(project):
    project.write("promptc.toml", "model = 'openai/gpt-4.1'")
    project.prompt(
        "{{ d }} {{ n }}\nHi", "inputs.d.choices = [2027-01-04]\ninputs.n.choices = [1, 2]"
    )
    manifests = validator("manifest")
    for root in (project.root, REPOSITORY):
        manifest = json.loads(compile_project(find_project(root)).files["manifest.json"])
        manifests.validate(manifest)
    version = manifest["prompts"]["support"]["versions"]["1"]
    point = version["breakpoints"][0]
    for table in (manifest, manifest["prompts"]["support"], version, point, point["prefixes"][0]):
        for key in list(table):
            value = table.pop(key)
            assert not manifests.is_valid(manifest), f"{key} is not required"
            table[key] = value
        table["extra"] = 1
        assert not manifests.is_valid(manifest)
        del table["extra"]


def test_the_manifest_schema_names_every_lifetime_reason_and_ttl():
    schema = json.loads((SCHEMAS / "manifest.schema.json").read_bytes())
    point = schema["definitions"]["breakpoint"]["properties"]
    assert point["lifetime"]["enum"] == list(LIFETIMES)
    assert point["reason"]["enum"] == list(REASONS)
    assert point["ttl"]["enum"] == [*TTL_SECONDS, None]
