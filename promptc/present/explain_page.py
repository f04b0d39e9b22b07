"""An explanation as one HTML page, which loads nothing and runs no script."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from promptc.analysis.explain import Explanation, Part, Stop
from promptc.artifact.model import LIFETIMES
from promptc.present import build, explain, words
from promptc.present.lines import visible


def explain_page(explanation: Explanation) -> str:
    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    environment.filters["visible"] = lambda text: "\n".join(map(visible, text.split("\n")))
    environment.tests["part"] = lambda step: isinstance(step, Part)
    environment.tests["stop"] = lambda step: isinstance(step, Stop)
    page = files("promptc.present").joinpath("explain.html").read_text("utf-8")
    return environment.from_string(page).render(
        explanation=explanation,
        lifetimes=LIFETIMES,
        say=explain,
        place=words.place,
        prefix_hash=build.prefix_hash,
    )
