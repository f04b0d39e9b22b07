"""promptc cost: forecasts the input bill of a prompt, or of a prefix that flags describe."""

import math
from typing import Any

import click

from promptc.analysis.arrivals import declares_volume
from promptc.analysis.cost import bill
from promptc.analysis.shape import plain_shape, shape_of
from promptc.artifact.model import OFF
from promptc.cli import streams
from promptc.cli.sources import current_project, current_settings
from promptc.cli.usage_option import logged_traffic, usage_option
from promptc.errors import PromptcError
from promptc.present.cost import cost_json, cost_lines
from promptc.present.words import some
from promptc.project.build import compile_one
from promptc.providers.models import rules_for
from promptc.providers.table import TTL_SECONDS


class _Number(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        # No comparison with NaN fails, so it passes any range.
        return self.fail("nan is not a number.", param, ctx) if math.isnan(number) else number


@click.command()
@click.argument("ref", required=False)
@click.option("--model", metavar="PROVIDER/MODEL", help="In place of the prompt's or project's.")
@click.option("--requests-per-day", type=_Number(0.001, 10**12), help="In place of [traffic]'s.")
@click.option("--prefix-tokens", type=click.IntRange(1, 10**8), help="The size of what repeats.")
@click.option("--request-tokens", type=click.IntRange(0, 10**8), help="The size of what does not.")
@click.option("--tenants", type=click.IntRange(1, 10**12), help="Each has its own prefix.")
@click.option("--hit-rate", type=_Number(0, 1), help="A measured one, in place of the forecast.")
@click.option("--ttl", type=click.Choice([*TTL_SECONDS, OFF]), help="For every marker.")
@usage_option
@streams.format_option()
def cost(
    ref: str | None,
    model: str | None,
    prefix_tokens: int | None,
    hit_rate: float | None,
    ttl: str | None,
    usage: tuple[str, ...],
    as_json: bool,
    **declared: Any,
) -> None:
    """Forecast the input bill, with and without caching.

    \b
    Examples:
      promptc cost support
      promptc cost support --usage usage.jsonl
      promptc cost support --model openai/gpt-6.2-sol --requests-per-day 500
      promptc cost --model anthropic/claude-sonnet-5-6 --prefix-tokens 12000 \\
        --requests-per-day 40000
    """
    declared = {key: value for key, value in declared.items() if value is not None}
    source = []
    if ref:
        project = current_project()
        settings, compiled = project.settings, compile_one(project, ref)
        assert compiled.header and compiled.artifact and compiled.entry
        traffic = compiled.header.traffic
        if usage:
            with logged_traffic(usage, settings) as logged:
                if (name := compiled.artifact.name) not in logged.prompts:
                    found = some(sorted(logged.prompts)) or "warm-ups"
                    raise PromptcError(f"the log has no request for {name}, only for {found}")
                versions = [compiled.artifact.version] if "@" in ref else []
                traffic = logged.of(compiled.artifact, compiled.entry, traffic, versions)
                source = [logged.source()]
        traffic = traffic._replace(**declared)
        rules = rules_for(model or compiled.artifact.model, settings.model_rules)
        shape = shape_of(compiled.artifact, compiled.entry, traffic, rules)
        if prefix_tokens and not shape.prefix_tokens:
            raise click.UsageError(f"{ref} has no prefix for --prefix-tokens to stretch.")
        shape = shape.with_prefix(prefix_tokens) if prefix_tokens else shape
    elif prefix_tokens:
        settings = current_settings()
        traffic = settings.traffic
        if usage:
            with logged_traffic(usage, settings) as logged:
                traffic = traffic._replace(requests_per_day=logged.requests_per_day())
                source = [logged.source()]
        traffic = traffic._replace(**declared)
        rules = rules_for(model or settings.model, settings.model_rules)
        lifetime = "tenant" if "tenants" in declared else "build"
        shape = plain_shape(rules, prefix_tokens, lifetime, declared.get("request_tokens", 0))
    else:
        raise click.UsageError("Name a prompt, or give --prefix-tokens.")
    if not rules.model:
        raise click.UsageError("Give --model, or set model in promptc.toml.")
    if not declares_volume(traffic):
        raise click.UsageError("Give --requests-per-day or --usage, or set it under [traffic].")
    if ttl:
        shape = shape.with_cache(dict.fromkeys(shape.cache(), ttl))
    result = bill(shape, traffic, settings.prices, hit_rate)
    result = result._replace(assumptions=[*result.assumptions, *source])
    if as_json:
        streams.show_json(cost_json(result))
    else:
        streams.show(cost_lines(result))
