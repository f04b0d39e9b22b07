"""The settings that promptc.toml gives every prompt, and that a header may override."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from promptc.artifact.model import DEFAULT_TTLS, OFF
from promptc.compiler.plain_values import is_plain, is_variable
from promptc.compiler.toml_document import Document, Schema, mapping_of, table_of
from promptc.diagnostics.model import nearest, warning
from promptc.providers import table
from promptc.providers.faults import model_fault
from promptc.providers.models import rules_for


class JinjaOptions(NamedTuple):
    trim_blocks: bool = False
    lstrip_blocks: bool = False
    keep_trailing_newline: bool = False
    undefined: str = "strict"
    # The application's.
    filters: tuple[str, ...] = ()


class Traffic(NamedTuple):
    """For money figures only. None is undeclared, and a tuple is a mix of values."""

    requests_per_day: float | None = None
    conversations_per_day: float | None = None
    # How many, or the share of each.
    tenants: int | tuple[float, ...] | None = None
    turns_per_conversation: float | tuple[float, ...] | None = None
    seconds_between_turns: float | tuple[float, ...] | None = None
    tenant_tokens: int | None = None
    session_tokens: int | None = None
    request_tokens: int | None = None
    reply_tokens: int | None = None


class Settings(NamedTuple):
    model: str | None = None
    max_tokens: int = 4096
    vars: Mapping[str, Any] = {}
    jinja: JinjaOptions = JinjaOptions()
    ttls: Mapping[str, str] = DEFAULT_TTLS
    traffic: Traffic = Traffic()
    # These two are keyed by "provider/model", and only promptc.toml sets them.
    model_rules: Mapping[str, Mapping[str, Any]] = {}
    prices: Mapping[str, Mapping[str, float]] = {}


def number(minimum: float, maximum: float = 10**12, kind: str = "number") -> Schema:
    return {"type": kind, "minimum": minimum, "maximum": maximum}


def _or_list(one: Schema, item: Schema | None = None) -> Schema:
    return {**one, "type": [one["type"], "array"], "items": item or one, "minItems": 1}


_SWITCH = {"type": "boolean"}
_TOKENS = number(0, 10**8, "integer")
_FILTER = {"type": "string", "pattern": r"^[A-Za-z_][\w.]*$", "title": "the name of a filter"}

SHARED_SCHEMAS: Mapping[str, Schema] = {
    "model": {"type": "string", "pattern": "^.{1,500}$", "title": '"provider/model"'},
    "max_tokens": {**number(1, 10**8, "integer"), "description": "The longest reply."},
    "vars": {**mapping_of({}), "description": "Build-time constants."},
    "jinja": table_of(
        trim_blocks=_SWITCH,
        lstrip_blocks=_SWITCH,
        keep_trailing_newline=_SWITCH,
        undefined={"enum": ["strict", "lenient"]},
        filters={"type": "array", "items": _FILTER, "description": "The application's filters."},
    ),
    "cache": table_of(**{name: {"enum": [*table.TTL_SECONDS, OFF]} for name in DEFAULT_TTLS}),
    "traffic": table_of(
        requests_per_day=number(0.001),
        conversations_per_day=number(0.001),
        tenants=_or_list(number(1, kind="integer"), number(1e-9)),
        turns_per_conversation=_or_list(number(1, 1000)),
        seconds_between_turns=_or_list(number(0.001, 10**8)),
        tenant_tokens=_TOKENS,
        session_tokens=_TOKENS,
        request_tokens=_TOKENS,
        reply_tokens=_TOKENS,
    ),
}


def override(defaults: Settings, document: Document, values: Mapping[str, Any]) -> Settings:
    """`defaults` with the document's checked values over them, key by key."""
    constants = {
        name: value
        for name, value in values.get("vars", {}).items()
        if is_variable(document, "vars", name) and is_plain(document, ("vars", name), value)
    }
    _check_strays(document, constants)
    return defaults._replace(
        model=_model(document, values["model"], defaults) if "model" in values else defaults.model,
        max_tokens=values.get("max_tokens", defaults.max_tokens),
        vars={**defaults.vars, **constants},
        jinja=defaults.jinja._replace(**frozen(values.get("jinja", {}))),
        ttls={**defaults.ttls, **values.get("cache", {})},
        traffic=defaults.traffic._replace(**frozen(values.get("traffic", {}))),
    )


def _check_strays(document: Document, constants: Mapping[str, Any]) -> None:
    """Any name may be a constant, but a setting written below [vars] would be lost unseen."""
    names_model = str(constants.get("model")).partition("/")[0] in table.PROVIDERS
    for name in ("max_tokens", "output_schema", *["model"] * names_model):
        if name in constants and document.may_be_misplaced("vars", name):
            message = f"under [vars], {name} is a constant for templates, and no setting"
            repair = f"move it above the first [table]; to keep the constant, set {name} there too"
            span = document.span("vars", name)
            document.report(warning("invalid-setting", span, message, repair))


def frozen(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if type(value) is list else value for key, value in values.items()}


def _model(document: Document, model: str, defaults: Settings) -> str | None:
    rules = rules_for(model, defaults.model_rules)
    if fault := model_fault(model):
        repair = f'write "{rules.model}"' if rules.name and rules.known else "add the provider"
        document.fault(("model",), fault, repair)
        return None
    providers = (*table.PROVIDERS, *table.SERVERS)
    match = None if rules.known else nearest(rules.base_name, " ".join(table.MODELS).split())
    is_doubtful = not rules.known
    if rules.known and model not in defaults.model_rules:
        if rules.provider not in providers:
            is_doubtful, match = True, nearest(rules.provider, providers)
        elif rules.provider == "anthropic" and not rules.name.startswith(rules.base_name):
            is_doubtful, match = True, rules.base_name
    if is_doubtful:
        repair = f'give its cache rules under [models."{model}"] in promptc.toml'
        if match:
            repair = f"did you mean {match!r}? If not, {repair}"
        message = f"{model!r} is not in promptc's table of models, which is from {table.AS_OF}"
        document.report(warning("unknown-model", document.span("model"), message, repair))
    return model
