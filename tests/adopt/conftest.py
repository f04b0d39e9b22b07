import json

import jinja2
import pytest

from tests.projects import ScratchProject


class Application(ScratchProject):
    """A folder with templates in old/, and no promptc.toml."""

    def __init__(self, root):
        self.root = root
        root.mkdir(exist_ok=True)

    def templates(self, files):
        for name, content in files.items():
            self.write(f"old/{name}", content)

    def report(self, command, *options, path="old", exit_code=None):
        result = self.run(command, str(path), *options, "--format", "json")
        assert exit_code in (None, result.exit_code), result.output
        return json.loads(result.stdout)

    def imported(self, *options, path="old", **load):
        self.report("import", *options, path=path, exit_code=0)
        return self.load(**load)

    def jinja(self, name, values, filters=(), root="old", **options):
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(self.root / root, encoding="utf-8-sig"),
            extensions=["jinja2.ext.loopcontrols", "jinja2.ext.do"],
            **options,
        )
        environment.filters.update(filters)
        return environment.get_template(name).render(values)

    def files(self):
        paths = filter(lambda path: path.is_file(), self.root.rglob("*"))
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def app(tmp_path):
    return Application(tmp_path / "app")
