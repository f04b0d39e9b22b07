"""promptc.toml: where a project is, and what it sets for all of its prompts."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from promptc.compiler.settings import SHARED_SCHEMAS, Settings, number, override
from promptc.compiler.sources import MAX_FILE_BYTES, decode
from promptc.compiler.toml_document import Document, mapping_of, table_of
from promptc.diagnostics.model import Refusal, has_errors
from promptc.errors import PromptcError
from promptc.providers.faults import OVERRIDABLE, override_faults
from promptc.providers.table import TTL_SECONDS

CONFIG_FILE = "promptc.toml"
STATE_FOLDER = ".promptc"
# What may follow the @ of a reference: a version or a label.
TAG_PATTERN = r"^[^\s@/.-][^\s@/]*$"

_TAG = {"type": "string", "pattern": TAG_PATTERN, "title": 'a string such as "2" or "canary"'}
_FOLDER = {"type": "string", "pattern": r"^[^\\\x00]+$", "title": "a path with forward slashes"}
_MODEL = {"type": "string", "pattern": r"^[^/\s]+/\S+$", "title": '"provider/model", in quotes'}
_RATES = ("input", "read", *(f"write_{ttl}" for ttl in TTL_SECONDS))

CONFIG_SCHEMA = table_of(
    source={**_FOLDER, "description": "The folder of prompts, partials, data and tools."},
    out={**_FOLDER, "description": "The folder that artifacts are written to."},
    types={
        "type": "string",
        "pattern": r"^[^\\\x00]+\.py$",
        "title": "a path with forward slashes that ends in .py",
        "description": "The typed module that builds keep up to date; `promptc types` sets it.",
    },
    **SHARED_SCHEMAS,
    labels={
        **mapping_of(mapping_of(_TAG, _TAG)),
        "description": "For each prompt, label = version. A bare name means the label live.",
    },
    models={
        **mapping_of(table_of(**{rule: {} for rule in OVERRIDABLE}), _MODEL),
        "description": "Cache rules that override or add to the table of models.",
    },
    prices={
        **mapping_of(table_of(**{rate: number(0, 10**6) for rate in _RATES}), _MODEL),
        "description": "US dollars per million tokens.",
    },
)


class ProjectError(PromptcError):
    """A project, a folder or a revision is missing, or something is in the way of a build."""


@dataclass(frozen=True, slots=True)
class Project:
    root: Path
    # These two run from the root, with forward slashes.
    source: str
    out: str
    settings: Settings
    # Prompt -> label -> version.
    labels: Mapping[str, Mapping[str, str]]
    # Its diagnostics are the warnings about promptc.toml.
    config: Document
    # The typed module, from the root, if promptc.toml names one.
    types: str | None = None

    @property
    def source_dir(self) -> Path:
        return self.path(self.source)

    @property
    def out_dir(self) -> Path:
        return self.path(self.out)

    def path(self, name: str) -> Path:
        # Names are UTF-8, whatever the locale takes file names to be.
        return Path(os.path.normpath(self.root / os.fsdecode(name.encode())))


def find_root(start: Path) -> Path:
    """The nearest folder upwards that holds promptc.toml. Raises ProjectError."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / CONFIG_FILE).is_file():
            return folder
    raise ProjectError(f"there is no {CONFIG_FILE} in {start} or above; run `promptc init`")


def find_project(start: Path) -> Project:
    """Raises ProjectError, or Refusal for a faulty promptc.toml."""
    root = find_root(start)
    require_inside(root, root / CONFIG_FILE)
    with (root / CONFIG_FILE).open("rb") as file:
        project = read_project(root, file.read(MAX_FILE_BYTES + 1))
    require_inside(root, project.source_dir)
    if project.out_dir.is_relative_to(root):
        require_inside(root, project.out_dir)
    return project


def read_project(root: Path, data: bytes) -> Project:
    """The project that these bytes of promptc.toml describe. Raises Refusal."""
    config = Document(decode(data, CONFIG_FILE))
    values = config.checked(CONFIG_SCHEMA)
    defaults = Settings(
        model_rules=_model_rules(config, values.get("models", {})), prices=values.get("prices", {})
    )
    project = Project(
        root=root,
        source=posixpath.normpath(values.get("source", "prompts")),
        out=posixpath.normpath(values.get("out", "build")),
        settings=override(defaults, config, values),
        labels=values.get("labels", {}),
        config=config,
        types=posixpath.normpath(values["types"]) if "types" in values else None,
    )
    _check_folders(project)
    if has_errors(config.diagnostics):
        raise Refusal(*sorted(config.diagnostics))
    return project


def _model_rules(config: Document, models: dict[str, dict[str, Any]]) -> dict[str, Any]:
    for model, rule, message in list(override_faults(models)):
        config.fault(("models", model, rule), message, "correct it, or remove it")
        del models[model][rule]
    return {model: dict(sorted(rules.items())) for model, rules in sorted(models.items())}


def _check_folders(project: Project) -> None:
    source, fault = project.source, project.config.fault
    if PureWindowsPath(source).anchor or source.split("/")[0] == "..":
        message = "source is outside the project, and a build reads nothing else"
        fault(("source",), message, f"move {CONFIG_FILE} to a folder above the prompts")
    elif project.source_dir.is_relative_to(project.out_dir):
        fault(("out",), "out holds the sources", "give the artifacts a folder of their own")
    for key, folder in (("source", source), ("out", project.out)):
        if posixpath.basename(folder) == STATE_FOLDER:
            fault((key,), f"{STATE_FOLDER}/ is promptc's disposable cache", "choose another name")


def require_inside(root: Path, path: Path) -> None:
    if not Path(os.path.realpath(path)).is_relative_to(root):
        raise ProjectError(
            f"{path.relative_to(root).as_posix()} is a symbolic link out of the project, "
            "which a build does not follow; put the file or folder itself there"
        )
