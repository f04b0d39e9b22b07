"""Compiles a template in memory, and renders it with Jinja2 to compare."""

import json
from datetime import date, datetime
from pathlib import Path

import jinja2

from promptc.artifact.codec import load_artifact
from promptc.compiler.pipeline import Compiler
from promptc.compiler.settings import JinjaOptions, Settings
from promptc.compiler.sources import MemoryStore, SourceFiles
from promptc.runtime.prompt import Prompt


class Refused(Exception):
    def __init__(self, diagnostics):
        super().__init__(
            "\n".join(f"{d.rule} {d.line}:{d.column} {d.message}" for d in diagnostics)
        )
        self.rules = {d.rule for d in diagnostics}


def compiled(body, header="", static=None, partials=None, model=None, **options):
    source = (f"+++\n{header}\n+++\n" if header else "") + body
    files = {
        name: text.encode() for name, text in {**(partials or {}), "p.prompt.j2": source}.items()
    }
    settings = Settings(model=model, vars=static or {}, jinja=JinjaOptions(**options))
    return Compiler(SourceFiles(MemoryStore(files)), settings).compile("p.prompt.j2", "p", "1")


def prompt_of(*arguments, functions=None, **options):
    """Through the artifact's bytes, as an application gets it."""
    result = compiled(*arguments, filters=tuple(functions or ()), **options)
    if result.data is None:
        raise Refused([d for d in result.diagnostics if d.severity == "error"])
    return Prompt(load_artifact(result.data, "p@1.json"), functions)


def declaring(names, kind='"any"'):
    return "[inputs]\n" + "".join(f"{name} = {kind}\n" for name in names)


def render(body, static=None, partials=None, options=None, **inputs):
    prompt = prompt_of(body, declaring(inputs), static, partials, **(options or {}))
    return prompt.render(**inputs).text


def jinja(body, values, partials=None, undefined="strict", **options):
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(partials or {}),
        extensions=["jinja2.ext.loopcontrols", "jinja2.ext.do"],
        undefined=jinja2.StrictUndefined if undefined == "strict" else jinja2.Undefined,
        optimized=False,
        **options,
    )
    return environment.from_string(body).render(values)


def cases(name):
    def revive(members):
        if "$date" in members:
            return date.fromisoformat(members["$date"])
        return datetime.fromisoformat(members["$datetime"]) if "$datetime" in members else members

    data = (Path(__file__).parent / "cases" / f"{name}.json").read_bytes()
    return {case["name"]: case for case in json.loads(data, object_hook=revive)}
