"""A usage report as one HTML page, which loads nothing and runs no script."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape

from promptc.analysis.usage.model import Report
from promptc.present import report_words, words
from promptc.present.lines import visible
from promptc.present.report_charts import chart_maker


def report_page(report: Report) -> str:
    environment = Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters |= {"prose": _prose, "number": "{:,.0f}".format, "usd": words.dollars}
    page = files("promptc.present").joinpath("report.html").read_text("utf-8")
    return environment.from_string(page).render(
        report=report, say=report_words, words=words, chart=chart_maker(report)
    )


def _prose(text: str) -> Markup:
    """Text in which nothing is markup but `code`."""
    pieces = enumerate(visible(text).split("`"))
    return Markup().join(
        Markup("<code>%s</code>") % it if n % 2 else escape(it) for n, it in pieces
    )
