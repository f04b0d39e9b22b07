"""Compares an earlier build with the current sources, prompt by prompt."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from promptc.analysis.change_cost import change_cost
from promptc.analysis.diff.edited import Edited
from promptc.analysis.diff.model import Cause, Comparison, Finding, Verdict, depth, first_level
from promptc.analysis.diff.places import Places
from promptc.analysis.diff.recurrence import REWORDING, is_rewording
from promptc.analysis.diff.verdict import judge
from promptc.analysis.diff.version import Version
from promptc.artifact.manifest import Manifest, ManifestPrompt, ManifestVersion
from promptc.compiler.settings import Traffic
from promptc.project.build import Build
from promptc.project.config import Project
from promptc.project.snapshots import Snapshot


def compare(
    project: Project,
    old: Snapshot,
    new: Build,
    traffic: Callable[[str], Traffic],
    progress: Callable[[int, int], None],
) -> Comparison:
    """`traffic` gives that of each version in the new build."""
    before, after = _entries(old.manifest), _entries(new.manifest)
    edited_files = Edited(project, old)
    assumptions: dict[str, None] = {}
    reworded: list[str] = []

    def changed(was: str, now: str) -> Verdict:
        sides = Version(old.artifacts[was], before[was]), Version(new.artifacts[now], after[now])
        verdict = judge(*sides, Places(new.compiled(now), project.config, edited_files))
        cost = change_cost(
            (sides[0].artifact, sides[0].entry),
            (sides[1].artifact, sides[1].entry),
            traffic(now),
            project.settings.prices,
            kept_tokens=verdict.kept_tokens,
        )
        if cost.recurring_usd_per_1000_requests and is_rewording(*sides, verdict):
            cost = cost._replace(recurring_usd_per_day=0.0, recurring_usd_per_1000_requests=0.0)
            reworded[:] = [REWORDING]
        assumptions.update(dict.fromkeys(cost.assumptions))
        return verdict._replace(
            one_off_usd=cost.one_off_usd,
            recurring_usd_per_day=cost.recurring_usd_per_day,
            recurring_usd_per_1000_requests=cost.recurring_usd_per_1000_requests,
        )

    verdicts = []
    edited = [ref for ref in after if ref in before and before[ref].digest != after[ref].digest]
    for done, ref in enumerate(edited):
        progress(done, len(edited))
        verdicts.append(changed(ref, ref))
    for name, label, was, now in _label_changes(old.manifest, new.manifest):
        ref, span = f"{name}@{label}" if label else name, project.config.span("labels", name, label)
        if now is None:
            cause = Cause("interface", f"label `{label}` removed", span)
            verdicts.append(Verdict(ref, "removed", (cause,)))
            continue
        verdict = changed(f"{name}@{was}", f"{name}@{now}")
        subject = f"label `{label}`" if label else f"the bare name `{name}`"
        cause = Cause("label", f"{subject} moved from {was} to {now}", span, verdict.burns)
        breaking = (cause for cause in verdict.causes if cause.breaks_callers)
        verdicts.append(verdict._replace(ref=ref, causes=(cause, *breaking)))
    verdicts += [Verdict(ref, "added", ()) for ref in after if ref not in before]
    removal = (Cause("interface", "version removed"),)
    verdicts += [Verdict(ref, "removed", removal) for ref in before if ref not in after]

    verdicts.sort(key=_severity)
    priced = [verdict for verdict in verdicts if verdict.status == "changed"]
    return Comparison(
        verdicts,
        _findings(verdicts),
        _total(verdict.one_off_usd for verdict in priced),
        _total(verdict.recurring_usd_per_day for verdict in priced),
        [*assumptions, *reworded],
    )


def _entries(manifest: Manifest) -> dict[str, ManifestVersion]:
    return {
        f"{name}@{version}": entry
        for name, prompt in manifest.prompts.items()
        for version, entry in prompt.versions.items()
    }


def _label_changes(old: Manifest, new: Manifest) -> Iterator[tuple[str, str, str, str | None]]:
    """The name, the label ("" for the bare name), and the versions that it meant and means."""
    for name, now in new.prompts.items():
        if (was := old.prompts.get(name)) is None:
            continue
        for label, version in was.labels.items():
            if now.labels.get(label) != version:
                yield name, label, version, now.labels.get(label)
        if not ("live" in was.labels and "live" in now.labels) and _live(was) != _live(now):
            yield name, "live" * ("live" in now.labels), _live(was), _live(now)


def _live(prompt: ManifestPrompt) -> str:
    return prompt.labels.get("live") or next(iter(prompt.versions))


def _severity(verdict: Verdict) -> tuple[object, ...]:
    worst = (not verdict.recurs, not verdict.breaks_callers, depth(verdict.burns))
    return (*worst, -verdict.burned_tokens, verdict.ref)


def _total(amounts: Iterable[float | None]) -> float | None:
    total = 0.0
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total


def _findings(verdicts: Sequence[Verdict]) -> list[Finding]:
    """One for each edited file, and one more for what it changed of the interface."""
    groups: dict[tuple[str, bool], tuple[dict[tuple[int, str], Cause], dict[str, None]]] = {}
    for verdict in verdicts:
        for cause in verdict.causes:
            path, line = (cause.span.file.path, cause.span.line) if cause.span else ("", 0)
            causes, refs = groups.setdefault((path, cause.breaks_callers), ({}, {}))
            refs[verdict.ref] = None
            if depth(cause.burns) < depth(causes.setdefault((line, cause.detail), cause).burns):
                causes[line, cause.detail] = cause
    recurring = {verdict.ref for verdict in verdicts if verdict.recurs}
    findings = [
        Finding(
            tuple(causes[key] for key in sorted(causes, key=lambda key: key[0])),
            tuple(sorted(refs)),
            first_level(cause.burns for cause in causes.values()),
            breaks_callers,
        )
        for (_, breaks_callers), (causes, refs) in groups.items()
    ]
    return sorted(
        findings,
        key=lambda found: (
            recurring.isdisjoint(found.refs),
            not found.breaks_callers,
            depth(found.burns),
            -len(found.refs),
        ),
    )
