"""What a build made: each prompt's prefixes, and the state of the build folder."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from promptc.analysis.breakpoints import breakpoint_name
from promptc.artifact.manifest import Manifest, ManifestBreakpoint, artifact_file
from promptc.present import markup
from promptc.present.lines import Line, Styled, table
from promptc.present.words import count, estimate, short_hash

# A larger project lists only what was written, and no more than this much of that.
_LISTED_VERSIONS = 25


def manifest_json(manifest: Manifest) -> list[dict[str, Any]]:
    return [
        {
            "ref": f"{name}@{version}",
            "digest": entry.digest,
            "labels": _labels(prompt.labels, version),
            "breakpoints": list(map(breakpoint_json, entry.breakpoints)),
        }
        for name, prompt in manifest.prompts.items()
        for version, entry in prompt.versions.items()
    ]


def breakpoint_json(point: ManifestBreakpoint) -> dict[str, Any]:
    return {
        **{key: getattr(point, key) for key in ("segment", "lifetime", "ttl", "reason", "tokens")},
        "hashes": [prefix.hash for prefix in point.prefixes],
    }


def prefix_lines(manifest: Manifest, written: Collection[str]) -> Iterator[Line]:
    """A row for each breakpoint, and a blank line after them."""
    versions = _versions(manifest)
    listed = versions
    if versions[_LISTED_VERSIONS:]:
        listed = [pair for pair in versions if artifact_file(*pair) in written]
    rows = [row for pair in listed[:_LISTED_VERSIONS] for row in _rows(manifest, *pair)]
    if not rows:
        return
    heading = [Styled(word, "quiet") for word in ("prompt", "prefix", "ttl", "tokens", "hash")]
    yield from table([heading, *rows], right={3})
    if unlisted := listed[_LISTED_VERSIONS:]:
        yield [f"... and {len(unlisted):,} more; `promptc explain` draws any of them."]
    yield []


def _versions(manifest: Manifest) -> list[tuple[str, str]]:
    return [
        (name, version) for name, prompt in manifest.prompts.items() for version in prompt.versions
    ]


def _labels(labels: Mapping[str, str], version: str) -> list[str]:
    return [label for label, labelled in labels.items() if labelled == version]


def _rows(manifest: Manifest, name: str, version: str) -> Iterator[Line]:
    prompt = manifest.prompts[name]
    labels = ", ".join(_labels(prompt.labels, version))
    title = Styled(f"{name}@{version} ({labels})" if labels else f"{name}@{version}", "strong")
    points = prompt.versions[version].breakpoints
    if not points:
        yield [title, "none", "", "", ""]
    for point in points:
        yield [
            title if point is points[0] else "",
            Styled(breakpoint_name(point), point.lifetime),
            point.ttl or "auto",
            prefix_tokens(point),
            prefix_hash(point),
        ]


def prefix_tokens(point: ManifestBreakpoint) -> str:
    """The estimate, with a plus where inputs add text of unknown length."""
    return estimate(*(prefix.tokens for prefix in point.prefixes)) + ("" if point.exact else "+")


def prefix_hash(point: ManifestBreakpoint) -> str:
    hashes = {prefix.hash for prefix in point.prefixes}
    first = short_hash(point.prefixes[0].hash)
    if not point.exact:
        return f"{first} (of the program)"
    return first if len(hashes) == 1 else f"{first} (1 of {len(hashes)} variants)"


def written_line(manifest: Manifest, folder: str, files: Mapping[str, Sequence[str]]) -> Line:
    """`files` holds the names that were written, unchanged and removed."""
    states = ", ".join(
        f"{count(len(names), 'file')} {state}" for state, names in files.items() if names
    )
    prompts = count(len(_versions(manifest)), "prompt")
    return [Styled("Built", "good"), f" {prompts} in {folder}/: {states}."]


def stale_lines(folder: str, files: Mapping[str, Sequence[str]]) -> list[Line]:
    """`files` holds the names that are stale, missing and orphaned."""
    lines = table(
        [
            [Styled(state, "error"), f"{folder}/{name}"]
            for state, names in files.items()
            for name in names
        ]
    )
    rest = lines[_LISTED_VERSIONS:]
    return [*lines[:_LISTED_VERSIONS], [f"... and {len(rest):,} more"]] if rest else lines


def stale_annotations(folder: str, files: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for state, names in files.items():
        for name in names:
            yield stale_annotation(f"{folder}/{name}", state)


def stale_annotation(file: str, state: str) -> str:
    message = f"{file} is {state}; run `promptc build` and commit the result"
    return markup.annotation("error", message, file=file, title="promptc")


def typed_lines(file: str, state: str, added_to_config: bool = False) -> Iterator[Line]:
    """What `promptc types` did."""
    if state == "written":
        yield [Styled("Wrote", "good"), f" {file}; `promptc build` keeps it up to date."]
    else:
        yield [f"{file} is ", Styled("up to date", "good"), "."]
    if added_to_config:
        yield [f'Added types = "{file}" to promptc.toml.']
    yield ["Import load from it, in place of promptc.load."]


def typed_change(file: str, state: str) -> list[Line]:
    """What a build did to the typed module, or found wrong with it."""
    if state == "unchanged":
        return []
    return [[f"Updated {file}."] if state == "written" else [Styled(state, "error"), f"  {file}"]]


def check_line(folder: str, files: Mapping[str, Sequence[str]], stale_module: str = "") -> Line:
    if any(files.values()):
        return [f"{folder}/ does not match the sources; run `promptc build`."]
    if stale_module:
        return [f"{stale_module} does not match the sources; run `promptc build`."]
    return [f"{folder}/ is ", Styled("up to date", "good"), "."]
