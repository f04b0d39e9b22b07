"""Which prompts a source folder holds: their names, versions and labels."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize

from promptc.artifact.manifest import artifact_file
from promptc.compiler.sources import SourceFiles
from promptc.diagnostics.model import Diagnostic, error, nearest, warning
from promptc.project.config import TAG_PATTERN, Project

SUFFIX = ".prompt.j2"

# What Windows forbids in a name, and the surrogates that stand for bytes that are not UTF-8.
_UNPORTABLE = re.compile(
    r'[\x00-\x1f<>:"\\|?*\udc80-\udcff]|[. ]/|(^|/)(con|prn|aux|nul|com\d|lpt\d)[./]', re.IGNORECASE
)
_NEARLY_PROMPT = re.compile(r"\.prompt\.(j2|jinja2?)(\.txt)?$", re.IGNORECASE)


class Source(NamedTuple):
    # From the source folder.
    file: str
    name: str
    version: str

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def artifact_file(self) -> str:
        return artifact_file(self.name, self.version)


class Catalogue:
    def __init__(self, project: Project, files: SourceFiles) -> None:
        # Name -> version -> its source.
        self.prompts: dict[str, dict[str, Source]] = {}
        self.diagnostics: list[Diagnostic] = []
        self._project, self._files = project, files
        names = sorted(files.store.names)
        for file in names:
            self._add(file)
        self._check_spellings(names)
        self.diagnostics += self._label_faults()

    @property
    def sources(self) -> list[Source]:
        return [source for versions in self.prompts.values() for source in versions.values()]

    def _add(self, file: str) -> None:
        if not file.endswith(SUFFIX):
            if _NEARLY_PROMPT.search(file):
                self._skip(file, f"only a file that ends in {SUFFIX} is a prompt", "rename it")
            elif file in self._files.store.links and "." not in file.rpartition("/")[2]:
                repair = "put the file or folder itself there"
                self._skip(file, "a build does not follow a symbolic link", repair)
            return
        name, at, version = file.removesuffix(SUFFIX).partition("@")
        source = Source(file, name, version if at else "1")
        if _UNPORTABLE.search(file):
            repair = 'rename it, in UTF-8 and without any of < > : " \\ | ? *'
            self._fault(file, "this name cannot be checked out on every system", repair)
        elif not name.rpartition("/")[2] or not re.fullmatch(TAG_PATTERN, source.version):
            repair = f"name it like support@2{SUFFIX}, with no other @ in its path"
            self._fault(file, "this is not a name, an @ and a version", repair)
        elif (
            first := self.prompts.setdefault(name, {}).setdefault(source.version, source)
        ) != source:
            message = f"this and {self._files.path(first.file)} are both {source.ref}"
            self._fault(file, message, "a name with no @ is version 1; rename or remove one")

    def _check_spellings(self, names: list[str]) -> None:
        paths = {name: name for name in names}
        for name in names:
            folder = name.rpartition("/")[0]
            while folder and folder not in paths:
                paths[folder], folder = name, folder.rpartition("/")[0]
        blamed = set()
        for spellings in (paths, {source.ref: source.file for source in self.sources}):
            seen: dict[str, str] = {}
            for spelling, file in spellings.items():
                first = seen.setdefault(normalize("NFC", spelling).casefold(), spelling)
                if first != spelling:
                    same_case = normalize("NFC", first) == normalize("NFC", spelling)
                    way = "how their accents are composed" if same_case else "case"
                    message = f"{spelling!r} and {first!r} differ only in {way}"
                    if file not in blamed:
                        self._fault(file, message, "rename one: macOS and Windows hold only one")
                    blamed |= {file, spellings[first]}

    def _label_faults(self) -> Iterator[Diagnostic]:
        project = self._project
        for name, labels in project.labels.items():
            versions = self.prompts.get(name)
            if not versions:
                match = nearest(name, self.prompts)
                repair = f"did you mean {match!r}?" if match else "remove its labels"
                span = project.config.span("labels", name)
                yield error("invalid-setting", span, f"there is no prompt {name!r}", repair)
                continue
            for label, version in labels.items():
                if label in versions:
                    message, repair = f"{label!r} is also a version of {name}", "rename the label"
                elif version not in versions:
                    message = f"{name} has no version {version!r}"
                    repair = f"its versions are {', '.join(versions)}"
                else:
                    continue
                yield error(
                    "invalid-setting", project.config.span("labels", name, label), message, repair
                )
        for name, versions in self.prompts.items():
            if len(versions) > 1 and "live" not in project.labels.get(name, ()):
                first, *_, last = versions.values()
                span = self._files.start_of(last.file)
                if name in project.labels:
                    span = project.config.span("labels", name)
                key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else f'"{name}"'
                message = f"{name} has {len(versions)} versions, and no label says which is live"
                repair = f'add to promptc.toml:\n[labels.{key}]\nlive = "{first.version}"'
                yield error("invalid-setting", span, message, repair)

    def _fault(self, file: str, message: str, help: str) -> None:
        self.diagnostics.append(error("ambiguous-name", self._files.start_of(file), message, help))

    def _skip(self, file: str, message: str, help: str) -> None:
        self.diagnostics.append(warning("skipped-file", self._files.start_of(file), message, help))
