"""The traffic that a usage log shows for each version in a build, for pricing a change."""

from promptc.analysis.usage.traffic import LoggedTraffic
from promptc.artifact.manifest import Manifest
from promptc.compiler.settings import Traffic
from promptc.project.build import Build

_NAMED = 6


class BuildTraffic:
    def __init__(self, build: Build, old: Manifest, logged: LoggedTraffic) -> None:
        self._build, self._old, self._logged = build, old, logged
        self._asked: dict[str, Traffic] = {}

    def of(self, ref: str) -> Traffic:
        if ref not in self._asked:
            self._asked[ref] = self._measure(ref)
        return self._asked[ref]

    def _measure(self, ref: str) -> Traffic:
        """A version has its own callers, and those of any label that now moves to it."""
        artifact, declared = self._build.artifacts[ref], self._build.traffic(ref)
        name, version = artifact.name, artifact.version
        if name not in self._logged.prompts:
            return declared
        now, was = self._build.manifest.prompts[name], self._old.prompts.get(name)
        versions = {version}
        if was:
            labels = {"live": next(iter(was.versions)), **was.labels}
            versions |= {labels[it] for it in labels if now.labels.get(it) == version}
        return self._logged.of(artifact, now.versions[version], declared, versions)

    def assumptions(self) -> list[str]:
        """About the versions whose traffic was asked for."""
        absent = [ref for ref in self._asked if ref.rpartition("@")[0] not in self._logged.prompts]
        said = [self._logged.source()] if len(absent) < len(self._asked) else []
        if absent:
            names = ", ".join(absent[:_NAMED]) + (" and others" if absent[_NAMED:] else "")
            said.append(f"[traffic] for {names}, which the log lacks")
        return said
