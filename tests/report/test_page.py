"""The HTML page: offline, drawn to scale, and safe for whatever a log holds."""

import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from tests.report.fleet import drop_markers

HOSTILE = '</title></svg><script>alert(1)</script><img src=x>"\x1b[31m{{ 7*7 }}`<b>`'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def first(self, name):
        return next(it for _, it in self.elements if it.get("class") == name)


@pytest.fixture
def outage(shop):
    prompt = shop.deploy()
    shop.ask(prompt, range(0, 3000, 60), seconds=1)
    shop.ask(prompt, range(3000, 6000, 60), seconds=2, gateway=drop_markers)
    return shop


def page_of(shop):
    result = shop.run("usage.jsonl", "--html", "-")
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_page_loads_nothing_and_has_the_figures(outage):
    html, report = page_of(outage), outage.report()
    page = Page(html)
    assert not re.search(r"<script|<link|<img|src=|href=|url\(|@import|://", html)
    assert f"${report['spend_usd']:.2f}" in page.text
    assert f"{report['hit_rate']:.1%}" in page.text
    assert "Expected but not billed" in page.text


def test_the_chart_falls_where_the_drop_is_marked(outage):
    page = Page(page_of(outage))
    points = re.findall(r"([\d.]+) ([\d.]+)", page.first("line line1")["d"])
    band = page.first("fall")
    assert float(band["x"]) == pytest.approx(float(band["width"]), rel=0.03)
    heights = [(float(x) > float(band["x"]), float(y) / float(band["height"])) for x, y in points]
    assert all(y == 1 if after else y < 0.02 for after, y in heights[1:])


def test_text_in_a_log_stays_text(outage):
    names = dict.fromkeys(("prompt", "version", "build", "model", "miss_reason"), HOSTILE)
    records = (json.dumps(record | names) for record in outage.fleet.records())
    tags = {tag for tag, _ in Page(page_of(outage)).elements}
    outage.project.write("usage.jsonl", "\n".join(records))
    page = Page(page_of(outage))
    assert {tag for tag, _ in page.elements} <= tags
    assert "<script>alert(1)</script>" in page.text
    assert "\x1b" not in page.text + outage.run("usage.jsonl").stdout


def test_one_record_makes_a_page(shop):
    shop.ask(shop.deploy(model="vllm/mine"), [0])
    assert "1 request" in Page(page_of(shop)).text


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_draws_it_with_no_network(outage, tmp_path):
    # The script measures a copy of the page, whose own policy would forbid it.
    probe = """<script>document.title = JSON.stringify({
        loaded: performance.getEntriesByType("resource").length,
        overflow: document.documentElement.scrollWidth > innerWidth,
        charts: [...document.querySelectorAll(".line, .bar.read, .bar.paid")]
            .map(it => it.getBoundingClientRect().width > 50)})</script>"""
    html = re.sub("<meta http-equiv.*", "", page_of(outage)) + probe
    command = [
        *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
        *("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"),
        *("--window-size=500,900", "--dump-dom", outage.project.write("r.html", html).as_uri()),
    ]
    drawn = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    measured = json.loads(re.search("<title>(.*?)</title>", drawn)[1])
    assert measured == {"loaded": 0, "overflow": False, "charts": [True] * 4}
