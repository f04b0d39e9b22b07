"""Changes to a per-tenant prompt, where the money lies in inputs that the sources cannot size."""

import pytest

from tests.diff.edits import CONFIG, PROMPT, build, edit, verdict
from tests.projects import POLICY

HEADER = """\
[inputs]
lang = { choices = ["en", "tr"] }
org = { type = "object", per = "tenant" }
plan = { type = "string", per = "tenant" }
user = { type = "string", per = "session" }
question = "string"
[traffic]
requests_per_day = 50000
tenants = 40
tenant_tokens = 3000
turns_per_conversation = 4
"""
HANDBOOK = "<handbook>{{ org.handbook }}</handbook>\n"
USER = "You are talking to {{ user }}.\n"
BODY = (
    f"{{% system %}}\n{POLICY}Be brief.\nAnswer in {{{{ lang }}}}.\n"
    f"You work for {{{{ org.name }}}} ({{{{ plan }}}}).\n{HANDBOOK}{USER}{{% endsystem %}}\n"
    "{% history %}\n{% user %}\nQuestion: {{ question }}\n{% enduser %}\n"
)
# Each of 12,500 conversations writes the handbook for 5 minutes, where it read it before.
HANDBOOK_PER_CONVERSATION = 12_500 * 3000 * (2.5 - 0.1) / 1e6


@pytest.fixture
def tenants(project):
    project.write("promptc.toml", CONFIG)
    project.prompt(BODY, HEADER)
    build(project)
    return project


def test_a_handbook_behind_a_session_value_is_priced_whole(tenants):
    edit(tenants, PROMPT, HANDBOOK + USER, USER + HANDBOOK)
    found = verdict(tenants)
    assert found["recurs"] == "input `org`, which was cached, is now billed for every conversation"
    assert found["recurring_usd_per_day"] == pytest.approx(HANDBOOK_PER_CONVERSATION, rel=0.05)


def test_one_more_mention_of_a_tenants_name_costs_next_to_nothing(tenants):
    edit(tenants, PROMPT, "Question:", "From {{ org.name }}:")
    found = verdict(tenants)
    assert found["recurs"] is None
    assert abs(found["recurring_usd_per_day"]) < 1


def test_a_cache_tag_that_takes_the_tenants_marker_is_priced_and_repaired(tenants):
    edit(tenants, PROMPT, "Be brief.\n", "{% cache %}\nBe brief.\n")
    found = verdict(tenants)
    assert found["recurs"] == (
        "input `org`, which was cached, is now billed for every conversation,"
        " as the model takes only 4 markers"
    )
    assert found["recurring_usd_per_day"] == pytest.approx(HANDBOOK_PER_CONVERSATION, rel=0.05)
    [warning] = tenants.diagnostics()
    assert "marking the variant text leaves no marker for the tenant text" in warning["message"]
    assert warning["help"] == 'under [cache], set variant = "off"'
    edit(tenants, PROMPT, "[traffic]", '[cache]\nvariant = "off"\n[traffic]')
    assert tenants.diagnostics() == []
    assert verdict(tenants)["recurring_usd_per_day"] < 1
