"""Works out the requests that fill a prompt's caches: one for each prefix that its choices give."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

from promptc.errors import InputError, RenderError
from promptc.providers.usage import Usage
from promptc.runtime.linked import Linked
from promptc.runtime.prompt import Prompt


class Warming(NamedTuple):
    """One request."""

    # None stands for an optional input that is left out.
    choices: Mapping[str, Any]
    arguments: dict[str, Any]
    prefix_hash: str
    estimated_tokens: int
    # What the provider billed, once it is sent and if the reply says.
    usage: Usage | None = None


class Plan(NamedTuple):
    requests: list[Warming]
    # The inputs that would let it reach a further breakpoint which many callers share.
    needs: list[str]


def plan_warming(
    prompt: Prompt, values: Mapping[str, Any], api: str, model: str | None, most_requests: int
) -> Plan:
    """An input that `values` leaves out takes each of its choices, if a prefix depends on it."""
    varied, needs = _reach(prompt, values)
    if (total := prod(map(len, varied.values()))) > most_requests:
        raise InputError(
            f"{prompt.ref} has {total:,} variants, and each is a paid request; fix some of "
            f"{', '.join(varied)} with --set, or raise --max-requests"
        )
    by_hash: dict[str, Warming] = {}
    for combination in product(*varied.values()):
        choices = dict(zip(varied, combination, strict=True))
        chosen = {name: value for name, value in choices.items() if value is not None}
        try:
            request = prompt.warmup(**{**values, **chosen})
            arguments = request.to(api, **({"model": model} if model else {}))
        except RenderError as error:
            raise RenderError(f"{error} (with {choices})" if choices else str(error)) from None
        # An empty usage record has the hashes and the sizes, for the model that was asked for.
        record = request.record({"usage": {"input_tokens": 0}})
        assert record
        found = Warming(choices, arguments, record.prefix_hashes[-1], record.prefix_tokens[-1])
        by_hash.setdefault(found.prefix_hash, found)
    return Plan(list(by_hash.values()), needs)


def _reach(
    prompt: Prompt, values: Mapping[str, Any]
) -> tuple[dict[str, tuple[Any, ...]], list[str]]:
    """The inputs to vary, and those that are lacking at the first breakpoint out of reach."""
    artifact = prompt.artifact
    linked = Linked(artifact, {}, None)
    given = {name for name, value in values.items() if value is not None}
    open_inputs = [declared for declared in artifact.inputs if declared.name not in given]
    required = linked.inputs.missing(values)
    varied: dict[str, tuple[Any, ...]] = {}
    for breakpoint in artifact.breakpoints:
        names = linked.reads(0, breakpoint.segment + 1)
        read = [declared for declared in open_inputs if declared.name in names]
        if lacking := [it.name for it in read if it.name in required and not it.possible_values]:
            if breakpoint is artifact.breakpoints[0]:
                repair = f"add --set {lacking[0]}=VALUE"
                raise InputError(
                    f"{prompt.ref}: its first breakpoint needs {lacking[0]!r}; {repair}"
                )
            return varied, lacking if breakpoint.lifetime in ("day", "variant") else []
        varied = {it.name: it.possible_values for it in read if it.possible_values}
    return varied, []
