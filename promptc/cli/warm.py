"""promptc warm: fills a prompt's caches, through its provider's SDK."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from promptc.analysis.warming import Warming, plan_warming
from promptc.artifact.codec import artifact_digest
from promptc.artifact.model import Artifact
from promptc.cli import streams
from promptc.cli.inputs import input_options, load_prompt, read_inputs
from promptc.cli.sources import current_project, ref_argument
from promptc.errors import InputError, LoadError
from promptc.present import warm as reports
from promptc.project.build import compile_one
from promptc.project.config import ProjectError
from promptc.providers.clients import Route, connect
from promptc.providers.failures import SendError
from promptc.providers.models import API_NAMES, rules_for
from promptc.providers.registry import request_rules
from promptc.providers.usage import read_usage
from promptc.runtime.loader import load


def _address(_: click.Context, __: click.Parameter, url: str | None) -> str | None:
    """The message leaves the address out, since one can hold a password."""
    try:
        parts = urlsplit(url or "")
        if url is None or (
            parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        ):
            return url
    except ValueError:
        pass
    raise click.BadParameter("write it as https://HOST[:PORT][/PATH]")


@click.command()
@ref_argument
@input_options
@click.option("--dry-run", is_flag=True, help="List the requests, and send nothing.")
@click.option("--base-url", callback=_address, metavar="URL", help="A gateway, or your own server.")
@click.option("--to", "api", type=click.Choice(API_NAMES), help="By default, the model's own API.")
@click.option("--model", metavar="NAME", help="Instead of the prompt's own.")
@click.option(
    "--build",
    "folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Warm this build as it is; needs no project.",
)
@click.option(
    "--max-requests", type=click.IntRange(1), default=64, metavar="N", help="Refuse more. [64]"
)
@click.option(
    "--timeout",
    type=click.FloatRange(0.001, 86_400),
    default=120,
    metavar="SECONDS",
    help="For each try. [120]",
)
@streams.format_option("requests")
@click.pass_context
def warm(
    ctx: click.Context,
    /,
    ref: str,
    filters: dict[str, str],
    dry_run: bool,
    base_url: str | None,
    api: str | None,
    model: str | None,
    folder: Path | None,
    max_requests: int,
    timeout: float,
    as_json: bool,
    **given: Any,
) -> None:
    """Fill the provider's cache, with one paid request for each variant.

    Uses the provider's official SDK, which finds its credentials as it does in your application.
    An input with choices takes each of them, unless you set it.

    \b
    Examples:
      promptc warm support --dry-run
      promptc warm support@canary --set lang=tr
      promptc warm tenant --inputs acme.json --build /srv/app/build
    """
    artifact = load(folder)[ref].artifact if folder else _agreed_artifact(ref)
    prompt, values = load_prompt(artifact, filters), read_inputs(artifact, **given)
    if artifact.history is not None:
        # A file of inputs for `render` may hold earlier turns, which no other caller shares.
        values.pop("history", None)
    route = _route(artifact, api, model, base_url, timeout)
    plan = plan_warming(prompt, values, route.api, model, max_requests)
    done, failure = [], None
    try:
        for warming in plan.requests if dry_run else _send(route, plan.requests):
            done.append(warming)
    except SendError as error:
        failure = str(error)

    concerns = list(reports.concerns(done, plan.needs, route.rules, dry_run))
    if as_json:
        requests = [reports.warming_json(warming, dry_run) for warming in done]
        head = {"ref": artifact.ref, "model": route.rules.model, "api": route.api}
        body = {"dry_run": dry_run, "requests": requests, "warnings": concerns}
        streams.show_json(head | body | ({"error": failure} if failure else {}))
    elif done:
        counts = len(done), len(plan.requests)
        outcome = reports.outcome_line(artifact.ref, route.rules.model, *counts, dry_run)
        streams.show([*reports.warming_lines(done, dry_run), outcome])
    for concern in concerns:
        streams.say_warning(concern)
    if failure:
        streams.say_error(failure)
        ctx.exit(streams.COULD_NOT_RUN)


def _agreed_artifact(ref: str) -> Artifact:
    """Where the sources and the build differ, either could be a prefix that nobody will send."""
    project = current_project()
    artifact = compile_one(project, ref).artifact
    assert artifact
    try:
        built = load(project.out_dir)[ref].artifact
    except LoadError:
        return artifact
    if artifact_digest(built) != artifact_digest(artifact):
        raise ProjectError(
            f"{ref} in {project.out}/ does not match its sources; run `promptc build`, "
            f"or warm what is built with --build {project.out_dir}"
        )
    return artifact


def _route(
    artifact: Artifact, api: str | None, model: str | None, base_url: str | None, timeout: float
) -> Route:
    if not (model or artifact.model):
        raise InputError(f"{artifact.ref} names no model; add --model, or set one in promptc.toml")
    api = api or rules_for(model or artifact.model, artifact.model_rules).api
    rules = request_rules(artifact, api, model or None)
    if api not in rules.apis:
        raise InputError(f"{rules.model} takes --to {' or '.join(rules.apis)}, not {api}")
    return Route(api, rules, base_url, timeout)


def _send(route: Route, requests: Sequence[Warming]) -> Iterator[Warming]:
    """In turn, so that each later variant reads the text that they share and does not write it."""
    with streams.progress("Warming") as advance, connect(route) as call:
        for index, warming in enumerate(requests):
            advance(index, len(requests))
            reply = call(**warming.arguments)
            # That is how some SDKs hand over a page that is not JSON, such as a proxy's login.
            if isinstance(reply, str):
                raise SendError(f"the reply is not one of the {route.api} API; check the address")
            yield warming._replace(usage=read_usage(reply))
