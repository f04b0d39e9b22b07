"""Each cause has the right words, file and line."""

import copy
import shutil

import pytest

from tests.diff.edits import (
    CONFIG,
    PARTIAL,
    PROMPT,
    TOOLS,
    build,
    causes,
    edit,
    line_of,
    make_shop,
    report,
    tool,
    verdict,
    write_tools,
)
from tests.projects import POLICY

RULE = "Rule 11: answer billing questions politely and cite it.\n"


@pytest.mark.parametrize(
    ("new", "detail"),
    [
        (RULE.replace("politely", "politest"), "`politely` changed to `politest`"),
        (RULE.replace("politely", "very politely"), "`very` added"),
        (RULE.replace(" and cite it", ""), "`and cite it` removed"),
        (RULE.replace("it.", "it. "), "whitespace only"),
        (RULE.replace("billing ", "billing\xa0"), "a no-break space (U+00A0) added"),
        (RULE.replace("cite", "ci\u200bte"), "a zero width space (U+200B) added"),
        ("\n" + RULE, "whitespace only"),
        ("One.\nTwo.\n" + RULE, "2 lines added"),
        ("", "9 words removed"),
    ],
)
@pytest.mark.parametrize("built", [False, True])
def test_an_edit_to_a_partial(shop, new, detail, built):
    edit(shop, PARTIAL, RULE, new)
    if built:
        build(shop)
    assert causes(verdict(shop)) == [(PARTIAL, 12, detail)]


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        ("As of 2027-01-04 09:00.", "As of 2027-01-05 10:30.", "only a timestamp changed"),
        ("Run 3f2a1c9d0b7e4a55.", "Run 77aa01c9d0b7e4a1.", "only an id changed"),
        ("Caf\u00e9.", "Cafe\u0301.", "the same letters in another Unicode form"),
    ],
)
def test_edits_that_are_easy_to_overlook(shop, old, new, detail):
    shop.write(PARTIAL, f"{old}\n{POLICY}")
    build(shop)
    shop.write(PARTIAL, f"{new}\n{POLICY}")
    assert causes(verdict(shop)) == [(PARTIAL, 1, detail)]


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        (PARTIAL, POLICY.splitlines(True)[0], 1),
        (PARTIAL, POLICY.splitlines(True)[-1], 129),
        (PROMPT, "You work for a shop.\n", 11),
        (PROMPT, "Be brief.\n", 13),
    ],
)
def test_a_line_deleted_at_the_edge_of_an_include_is_put_in_its_own_file(shop, name, text, line):
    edit(shop, name, text, "")
    ((file, found, _),) = causes(verdict(shop))
    assert file == name
    assert abs(found - line) <= 1


def test_an_include_deleted_between_two_others_is_put_in_the_file_that_had_it(shop):
    for name in "abc":
        shop.write(f"prompts/{name}.md", f"Part {name}.\n")
    shop.write(PARTIAL, "".join(f'{{% include "{name}.md" %}}\n' for name in "abc") + POLICY)
    build(shop)
    edit(shop, PARTIAL, '{% include "b.md" %}\n', "")
    assert causes(verdict(shop)) == [(PARTIAL, 2, "`Part b.` removed")]


def test_a_new_loop_is_not_an_edit_to_the_loops_behind_it(project):
    loop = "{% for x in xs %}{{ x }}\n{% endfor %}\n"
    header = '[inputs]\nxs = { type = "list", per = "tenant" }'
    project.prompt(f"{POLICY}Then:\n{loop}", header)
    build(project)
    project.prompt(f"{POLICY}{loop.replace('x }', 'x | upper }')}Then:\n{loop}", header)
    assert {line for _, line, _ in causes(verdict(project))} == {135}


def test_edits_to_two_files_are_two_causes(shop):
    edit(shop, PARTIAL, "Rule 129", "Law 129")
    edit(shop, PROMPT, "Be brief", "Be short")
    assert causes(verdict(shop)) == [
        (PARTIAL, 130, "`Rule` changed to `Law`"),
        (PROMPT, line_of(shop, PROMPT, "Be short"), "`brief` changed to `short`"),
    ]


@pytest.mark.parametrize("cache", ["kept", "deleted"])
@pytest.mark.parametrize(
    ("name", "old", "new", "line"),
    [
        ("prompts/faq.csv", "Five days", "Nine days", 3),
        ("prompts/faq.csv", "Gift", "Do you ship abroad?,Only within Europe\nGift", 4),
        ("promptc.toml", "days = 30", "days = 45", 7),
        (PROMPT, "Acme", "Zenith", 5),
    ],
)
def test_a_printed_value_is_traced_to_its_data(project, name, old, new, line, cache):
    project.write("promptc.toml", CONFIG + "[vars]\nother = 1\ndays = 30\n")
    project.write("prompts/faq.csv", "q,a\nReturns?,Free\nDelivery?,Five days\nGift wrap?,No\n")
    project.prompt(
        "{% system %}\n{{ shop }} takes returns for {{ days }} days.\n"
        "{% for row in faq %}\nQ: {{ row.q }}\nA: {{ row.a }}\n{% endfor %}\n{% endsystem %}\n"
        "{% user %}Hi{% enduser %}",
        '[data]\nfaq = "faq.csv"\n[vars]\nshop = "Acme"',
    )
    build(project)
    if cache == "deleted":
        shutil.rmtree(project.root / ".promptc")
    edit(project, name, old, new)
    assert [found[:2] for found in causes(verdict(project))] == [(name, line)]


def test_a_moved_line_is_one_cause(shop):
    edit(shop, PROMPT, "Be brief.\n", "")
    edit(shop, PROMPT, "You work", "Be brief.\nYou work")
    line = line_of(shop, PROMPT, "Be brief")
    assert causes(verdict(shop)) == [(PROMPT, line, "`Be brief.` moved up")]


def changed_refund(**fields):
    return [TOOLS[0], {**copy.deepcopy(TOOLS[1]), **fields}]


@pytest.mark.parametrize(
    ("tools", "words", "detail"),
    [
        ([*TOOLS, tool("track", "Tracks.")], "track", "tool `track` added"),
        (TOOLS[:1], "[", "tool `refund` removed"),
        (changed_refund(name="refund_order"), "refund_", "tool `refund` renamed to `refund_order`"),
        (
            changed_refund(description="Repays an order."),
            "Repays",
            "tool `refund`: description reworded, `Refunds` changed to `Repays`",
        ),
        (
            [TOOLS[0], tool("refund", "Refunds an order.", "reason", "order")],
            "reason",
            "tool `refund`: two schema properties swapped, `order` and `reason`",
        ),
        (
            [TOOLS[0], tool("refund", "Refunds an order.", "order", "reason", "amount")],
            "amount",
            "tool `refund`: property `amount` added",
        ),
    ],
)
def test_an_edit_to_the_tools(shop, tools, words, detail):
    write_tools(shop, tools)
    found = verdict(shop)
    assert causes(found) == [
        ("prompts/tools.json", line_of(shop, "prompts/tools.json", words), detail)
    ]
    assert (found["burns"], found["kept_tokens"]) == ("tools", 0)


def test_a_model_change_is_placed_in_the_file_that_names_the_model(shop):
    edit(shop, "promptc.toml", "sonnet-5-6", "opus-5-6")
    ((file, line, detail),) = causes(verdict(shop))
    assert (file, line) == ("promptc.toml", 1)
    assert detail.endswith("to `anthropic/claude-opus-5-6`")


def test_one_edited_partial_is_one_finding_with_a_list(project):
    make_shop(project)
    source = (project.root / PROMPT).read_text()
    for n in range(30):
        project.write(f"prompts/q{n}.prompt.j2", source.replace("a shop", f"shop {n}"))
    build(project)
    edit(project, PARTIAL, "Rule 5:", "Law 5:")
    edit(project, PARTIAL, "Rule 50:", "Law 50:")
    (finding,) = report(project)["findings"]
    assert len(finding["refs"]) == 31
    assert [cause["line"] for cause in finding["causes"]] == [6, 51]
    text = project.run("diff").stdout
    assert text.startswith("31 prompts burn their caches: $")
    assert len(text.splitlines()) <= 30


def test_a_text_rewritten_throughout_has_a_bounded_report(shop):
    shop.write(PARTIAL, "".join(f"Same.\nLine {n}.\n" for n in range(3000)))
    build(shop)
    shop.write(PARTIAL, "".join(f"Same.\nRow {n}.\n" for n in range(3000)))
    assert len(verdict(shop)["causes"]) <= 101
    assert len(shop.run("diff").stdout.splitlines()) <= 30


def test_reordered_choices_are_no_edit_to_the_files_that_they_name(shop):
    edit(shop, PROMPT, '["en", "tr"]', '["tr", "en"]')
    found = verdict(shop)
    assert found["burns"] is None
    assert [it[2] for it in causes(found)] == ["input `lang` lists its choices in another order"]


def test_an_edit_that_a_loop_repeats_is_one_cause(shop):
    loop = "{% for n in range(9) %}\nZone {{ n }} ships by road.\n\n{% endfor %}\n"
    shop.write(PARTIAL, loop + POLICY)
    build(shop)
    edit(shop, PARTIAL, "road", "rail")
    assert causes(verdict(shop)) == [(PARTIAL, 2, "`road` changed to `rail`")]


def test_logic_that_may_print_the_same_is_said_to(shop):
    edit(shop, PROMPT, "{{ customer }}", "{% if customer %}{{ customer }}{% endif %}")
    ((_, _, detail),) = causes(verdict(shop))
    assert detail == "only template logic changed, which may or may not print other text"
