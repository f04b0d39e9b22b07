import json

import pytest

from tests.projects import MODEL, POLICY
from tests.report.fleet import Fleet

pytest.importorskip("duckdb")

QUESTION = "{% user %}{{ question }}{% enduser %}"


class Shop:
    """A project with a prompt `p`, the fleet that calls it, and the report on their log."""

    def __init__(self, project):
        self.project = project
        self.fleet = Fleet(project.root / "usage.jsonl")

    def deploy(self, system=POLICY, inputs="", header="", name="p", history=False, model=MODEL):
        body = f"{{% system %}}{system}{{% endsystem %}}{'{% history %}' * history}{QUESTION}"
        header = f'model = "{model}"\n{header}\n[inputs]\nquestion = "string"\n{inputs}'
        self.project.prompt(body, header, name)
        return self.project.load(usage=self.fleet.sink)[name]

    def ask(self, prompt, times, inputs=lambda at: {}, **options):
        for at in times:
            self.fleet.send(prompt.render(question=f"At {at}?", **inputs(at)), at, **options)

    def run(self, *arguments):
        return self.project.run("report", *arguments)

    def report(self, *arguments):
        result = self.run(*(arguments or ["usage.jsonl"]), "--format", "json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def causes(self):
        return {it["cause"]: it["requests"] for it in self.report()["causes"]}


@pytest.fixture
def shop(project):
    return Shop(project)
