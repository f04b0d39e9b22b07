"""A throw-away project, driven through the command line as a user would."""

import contextlib
import json
from pathlib import Path

from click.testing import CliRunner

import promptc

REPOSITORY = Path(__file__).parent.parent
MODEL = "anthropic/claude-sonnet-5-6"
# About 2,000 tokens: long enough to cache, and to strand.
POLICY = "".join(f"Rule {n}: answer billing questions politely and cite it.\n" for n in range(130))


class ScratchProject:
    def __init__(self, root):
        self.root = root
        self.write("promptc.toml", f'model = "{MODEL}"\n')

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def prompt(self, body, header="", name="p"):
        front = f"+++\n{header}\n+++\n" if header else ""
        return self.write(f"prompts/{name}.prompt.j2", front + body)

    def run(self, *arguments):
        from promptc.cli.main import main

        with contextlib.chdir(self.root):
            return CliRunner().invoke(main, arguments, catch_exceptions=False)

    def diagnostics(self):
        """Builds, and returns what the build reported."""
        return json.loads(self.run("build", "--format", "json").stdout)["diagnostics"]

    def load(self, **options):
        """Builds, which must succeed, and loads the result."""
        result = self.run("build")
        assert result.exit_code == 0, result.output
        return promptc.load(self.root / "build", **options)

    def manifest(self):
        return json.loads((self.root / "build/manifest.json").read_bytes())
