import re

import pytest

from promptc.providers.tokens import estimate_tokens
from tests.bill.test_cost import QUESTION, SIMPLE
from tests.projects import POLICY

COLD = "[traffic]\nrequests_per_day = 6\n"


def test_a_marker_that_loses_money_names_a_setting_that_ends_the_warning(project):
    project.prompt(SIMPLE, QUESTION + COLD)
    [found] = project.diagnostics()
    assert (found["rule"], found["severity"]) == ("cache-loses-money", "warning")
    assert found["help"] == 'under [cache], set build = "off"'
    project.prompt(SIMPLE, QUESTION + COLD + '[cache]\nbuild = "off"')
    assert project.diagnostics() == []


def test_a_longer_ttl_is_named_where_it_would_pay(project):
    project.prompt(SIMPLE, QUESTION + '[traffic]\nrequests_per_day = 50\n[cache]\nbuild = "5m"')
    [found] = project.diagnostics()
    assert found["help"] == 'under [cache], set build = "1h"'


@pytest.mark.parametrize(
    "header",
    [
        QUESTION,
        QUESTION + "[traffic]\nrequests_per_day = 5000",
        'allow = ["cache-loses-money"]\n' + QUESTION + COLD,
        'model = "openai/gpt-5.4"\n' + QUESTION + COLD,
    ],
)
def test_no_warning_without_traffic_or_a_loss_or_when_waived(project, header):
    project.prompt(SIMPLE, header)
    assert project.diagnostics() == []


@pytest.mark.parametrize(
    ("tenants", "rules"), [("", []), ("tenants = 9000", ["cache-loses-money"])]
)
def test_a_tenants_marker_is_judged_only_on_declared_tenants(project, tenants, rules):
    header = QUESTION + 'book = { type = "string", per = "tenant" }\n'
    header += f"[traffic]\nrequests_per_day = 100\ntenant_tokens = 5000\n{tenants}"
    project.prompt(SIMPLE.replace("{% endsystem %}", "{{ book }}{% endsystem %}"), header)
    assert [found["rule"] for found in project.diagnostics()] == rules


def test_stranded_text_is_priced_once_traffic_is_declared(project):
    project.prompt("{{ question }}\n" + POLICY, QUESTION)
    assert "$" not in project.diagnostics()[0]["message"]
    project.prompt("{{ question }}\n" + POLICY, QUESTION + "[traffic]\nrequests_per_day = 40000")
    [usd] = re.findall(r"\$([\d.]+) a day", project.diagnostics()[0]["message"])
    tokens = estimate_tokens(POLICY, "claude")
    assert float(usd) == pytest.approx(40_000 * tokens * (2 - 0.1) / 1e6, rel=0.01)


def test_conversations_that_end_after_one_turn_should_not_write_their_history(project):
    body = SIMPLE.replace("{% user %}", "{% history %}{% user %}")
    traffic = "[traffic]\nrequests_per_day = 9000\nrequest_tokens = 900\nturns_per_conversation = "
    project.prompt(body, f"{QUESTION}{traffic}1")
    assert [it["help"] for it in project.diagnostics()] == ['under [cache], set history = "off"']
    project.prompt(body, f"{QUESTION}{traffic}4")
    assert project.diagnostics() == []
