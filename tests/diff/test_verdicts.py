"""What a change loses, what it costs, and whom it breaks."""

import pytest

from promptc.artifact.manifest_codec import load_manifest
from tests.diff.edits import (
    CONFIG,
    PARTIAL,
    PROMPT,
    TOOLS,
    TRAFFIC,
    build,
    causes,
    edit,
    make_shop,
    report,
    verdict,
    write_tools,
)
from tests.projects import MODEL, POLICY

WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search"}


def states(found):
    return {point["name"]: point["state"] for point in found["breakpoints"]}


def add_to_header(project, lines):
    edit(project, PROMPT, "[inputs]", f"{lines}\n[inputs]")


def test_a_system_edit_keeps_the_tools(shop):
    manifest = load_manifest((shop.root / "build/manifest.json").read_bytes(), "manifest")
    tools, *_, last = manifest.prompts["p"].versions["1"].breakpoints
    edit(shop, PARTIAL, "Rule 5:", "Law 5:")
    found = verdict(shop)
    assert (found["ref"], found["status"], found["burns"]) == ("p@1", "changed", "system")
    assert states(found) == {"tools": "kept", "build": "lost", "variant": "lost", "session": "lost"}
    assert found["kept_tokens"] == tools.tokens
    assert found["burned_tokens"] == max(it.tokens for it in last.prefixes) - tools.tokens
    assert found["hits_conversations"]
    assert not found["breaks_callers"]


def test_an_edit_to_one_variant_spares_the_other(shop):
    edit(shop, "prompts/partials/tr.md", "Turkish", "formal Turkish")
    found = verdict(shop)
    assert states(found)["build"] == "kept"
    assert [point["variants"] for point in found["breakpoints"][2:]] == [[{"lang": "tr"}]] * 2
    assert causes(found) == [("prompts/partials/tr.md", 1, "`formal` added")]
    assert found["burned_tokens"] < 50


def test_variants_are_told_apart_behind_an_open_ended_input(shop):
    edit(shop, PROMPT, "[inputs]", '[inputs]\ntoday = { type = "date", per = "day" }')
    edit(shop, PROMPT, "Be brief.", "Today is {{ today }}.")
    build(shop)
    edit(shop, "prompts/partials/tr.md", "Turkish", "formal Turkish")
    found = verdict(shop)
    assert states(found)["day"] == "kept"
    assert found["breakpoints"][-1]["variants"] == [{"lang": "tr"}]


def test_a_new_default_loses_the_prefix_that_prints_it(shop):
    edit(shop, PROMPT, 'per = "session"', 'per = "session", default = "a guest"')
    build(shop)
    edit(shop, PROMPT, "a guest", "a visitor")
    found = verdict(shop)
    assert (found["burns"], states(found)["session"]) == ("system", "lost")


@pytest.mark.parametrize(
    ("lines", "burns"),
    [
        ('model = "anthropic/claude-opus-5-6"', "tools"),
        ('[params.anthropic]\nspeed = "fast"', "system"),
        ('[params.anthropic]\ntool_choice = { type = "none" }', "messages"),
        ('[params.anthropic]\ntool_choice = { type = "auto" }', None),
        ('[params.anthropic]\nstop_sequences = ["END"]', None),
        ('[params.openai_chat]\nreasoning_effort = "low"', None),
        ("max_tokens = 100", None),
        ('[cache]\nsession = "1h"', None),
    ],
)
def test_settings_follow_the_providers_table(shop, lines, burns):
    add_to_header(shop, lines)
    found = verdict(shop)
    assert found["burns"] == burns
    assert len(found["causes"]) == 1
    assert found["hits_conversations"] == bool(burns)


def test_openai_has_a_table_of_its_own(project):
    make_shop(project, CONFIG.replace(MODEL, "openai/gpt-6-sol"))
    add_to_header(project, '[params.openai_responses]\ntool_choice = "none"')
    assert verdict(project)["burns"] is None
    edit(project, PROMPT, 'tool_choice = "none"', "parallel_tool_calls = false")
    assert verdict(project)["burns"] == "tools"


@pytest.mark.parametrize(
    ("added", "burns"),
    [(WEB_SEARCH, "system"), ({**TOOLS[1], "name": "rare", "defer_loading": True}, None)],
)
def test_some_tools_lose_less(shop, added, burns):
    write_tools(shop, [*TOOLS, added])
    found = verdict(shop)
    assert (found["burns"], states(found)["tools"]) == (burns, "kept")


def test_images_lose_the_messages(shop):
    edit(shop, PROMPT, "[inputs]", '[inputs]\nphoto = { type = "image", optional = true }')
    edit(shop, PROMPT, "Question:", "{% if photo %}{% media photo %}{% endif %}Question:")
    assert verdict(shop)["burns"] == "messages"


def test_an_output_schema_loses_the_system_text(shop):
    shop.write("prompts/out.json", '{"type": "object", "properties": {"a": {},\n"b": {}}}')
    add_to_header(shop, 'output_schema = "out.json"')
    assert verdict(shop)["burns"] == "system"
    build(shop)
    shop.write("prompts/out.json", '{"type": "object", "properties": {\n"b": {}, "a": {}}}')
    assert causes(verdict(shop)) == [
        ("prompts/out.json", 2, "output schema: two schema properties swapped, `a` and `b`")
    ]


def test_what_leaves_the_artifact_alone_is_left_out(shop):
    edit(shop, PROMPT, "Be brief", "{# Why? #}Be brief")
    (shop.root / PARTIAL).rename(shop.root / "prompts/rules.md")
    edit(shop, PROMPT, "partials/policy.md", "rules.md")
    write_tools(shop, TOOLS[::-1])
    assert report(shop)["prompts"] == []


@pytest.mark.parametrize(("old", "new"), [("A shop.", "A store."), ("Question:", "Q:")])
def test_a_description_or_the_new_turn_loses_nothing(shop, old, new):
    edit(shop, PROMPT, old, new)
    found = verdict(shop)
    assert (found["burns"], found["burned_tokens"], found["one_off_usd"]) == (None, 0, 0)
    assert set(states(found).values()) == {"kept"}
    assert shop.run("diff").stdout.startswith("No cache is lost")


def test_a_new_cache_tag_cuts_the_text_into_other_blocks(shop):
    edit(shop, PROMPT, "Be brief", "{% cache %}\nBe brief")
    found = verdict(shop)
    assert found["burns"] == "system"
    assert causes(found) == [(PROMPT, 14, "`{% cache %}` added")]


def test_an_automatic_cache_keeps_all_ahead_of_the_edit(project):
    make_shop(project, CONFIG.replace(MODEL, "openai/gpt-5.4"))
    edit(project, PARTIAL, "Rule 120:", "Law 120:")
    found = verdict(project)
    assert found["kept_tokens"] % 128 == 0
    assert 0 < found["burned_tokens"] < 300 < 1500 < found["kept_tokens"]


def test_a_rewording_costs_cents_once(project):
    make_shop(project, CONFIG + TRAFFIC)
    edit(project, PARTIAL, "politely", "very kindly")
    found = verdict(project)
    assert 0.005 < found["one_off_usd"] < 1
    assert (found["recurring_usd_per_day"], found["recurs"]) == (0, None)


def test_a_value_that_moves_ahead_costs_on_every_request(project):
    project.write("promptc.toml", CONFIG + TRAFFIC)
    header = 'allow = ["stranded-text", "below-minimum"]\n[inputs]\nq = "string"'
    project.prompt(POLICY + "{{ q }}\n", header)
    build(project)
    project.prompt("{{ q }}\n" + POLICY, header)
    found = verdict(project)
    # At $2 a million, where reads cost $0.10.
    by_hand = found["burned_tokens"] * 40_000 * (2 - 0.1) / 1e6
    assert found["recurring_usd_per_day"] == pytest.approx(by_hand, rel=0.02)
    assert found["recurs"].endswith("on every request")
    assert [detail for *_, detail in causes(found)] == ["`{{ q }}` moved up"]


def test_a_longer_prompt_costs_more_a_day_but_caches_no_less(project):
    make_shop(project, CONFIG + TRAFFIC)
    project.write(PARTIAL, POLICY * 2)
    found = verdict(project)
    assert found["recurring_usd_per_day"] > 5
    assert found["recurs"] is None


def test_an_unknown_price_is_never_zero(project):
    make_shop(project, CONFIG.replace(MODEL, "anthropic/claude-nonesuch-9") + TRAFFIC)
    edit(project, PARTIAL, "Rule 5:", "Law 5:")
    found = verdict(project)
    assert (found["one_off_usd"], found["recurring_usd_per_day"]) == (None, None)
    assert "$0" not in project.run("diff").stdout


def test_an_input_that_becomes_per_request_loses_the_history(shop):
    edit(shop, PROMPT, 'per = "session"', 'per = "request"')
    add_to_header(shop, 'allow = ["volatile-before-history"]')
    found = verdict(shop)
    assert causes(found)[0][2] == "input `customer` is now per request, not per session"
    assert "history" in found["recurs"]
    assert not found["breaks_callers"]


@pytest.mark.parametrize(
    ("old", "new", "breaks", "detail"),
    [
        ("[inputs]", '[inputs]\nplan = "string"', True, "input `plan` is new and required"),
        ("[inputs]", '[inputs]\nplan = { default = "a" }', False, "input `plan` added"),
        ('"en", "tr"', '"en"', True, "input `lang` no longer takes `tr`"),
        ('n = "string"', 'n = "any"', False, "input `question` is now of type `any`, not `string`"),
        (
            'n = "string"',
            'n = "list"',
            True,
            "input `question` is now of type `list`, not `string`",
        ),
        ('"session"', '"session", optional = true', False, "input `customer` is now optional"),
    ],
)
def test_interface_changes(shop, old, new, breaks, detail):
    edit(shop, PROMPT, old, new)
    found = verdict(shop)
    assert found["breaks_callers"] == breaks
    assert detail in [cause["detail"] for cause in found["causes"]]


def test_versions_and_labels(shop):
    source = (shop.root / PROMPT).read_text()
    shop.write("prompts/p@2.prompt.j2", source.replace("Be brief", "Be kind"))
    shop.write("promptc.toml", CONFIG + '[labels.p]\nlive = "1"\ncanary = "2"\n')
    assert [(it["ref"], it["status"]) for it in report(shop)["prompts"]] == [("p@2", "added")]
    build(shop)

    edit(shop, "promptc.toml", 'live = "1"', 'live = "2"')
    found = verdict(shop)
    assert (found["ref"], found["burns"]) == ("p@live", "system")
    assert causes(found) == [("promptc.toml", 6, "label `live` moved from 1 to 2")]
    build(shop)

    (shop.root / PROMPT).unlink()
    edit(shop, "promptc.toml", 'canary = "2"', "")
    gone = [(it["ref"], it["status"], it["breaks_callers"]) for it in report(shop)["prompts"]]
    assert gone == [("p@1", "removed", True), ("p@canary", "removed", True)]


@pytest.mark.parametrize(
    ("added", "detail"),
    [
        ("{% user %}Hi{% enduser %}{% assistant %}Hello{% endassistant %}\n", "2 messages added"),
        ("{% system %}Be kind.{% endsystem %}\n", "1 message added"),
    ],
)
def test_a_message_right_above_the_history_burns_the_conversations(shop, added, detail):
    edit(shop, PROMPT, "{% history %}", added + "{% history %}")
    found = verdict(shop)
    assert (found["burns"], found["hits_conversations"]) == ("messages", True)
    assert [cause["detail"] for cause in found["causes"]] == [detail]


def test_a_message_right_below_the_history_burns_nothing(shop):
    edit(shop, PROMPT, "{% history %}\n", "{% history %}\n{% user %}Hi{% enduser %}\n")
    found = verdict(shop)
    assert (found["burns"], found["hits_conversations"]) == (None, False)
