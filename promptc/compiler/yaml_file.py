"""A YAML 1.2 file, as plain values."""

import warnings
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from promptc.compiler.plain_values import MAX_NESTING, TOO_DEEP, find_flaw
from promptc.diagnostics.model import Refusal, SourceFile, Span, error

# The parser reads well under a megabyte a second.
MAX_YAML_CHARS = 4 * 2**20
# With aliases written out, and a value counted as its characters and this many more.
_MAX_EXPANDED_CHARS = 32 * 2**20
_CHARS_PER_VALUE = 16

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_TAG + name for name in ("map", "seq", "str", "int", "float", "bool", "null")}
_PLAIN_TAGS |= {_TAG + name for name in ("timestamp", "merge", "value")}


class _Constructor(SafeConstructor):
    """Reads a lone = as text, as YAML 1.2 does."""


_Constructor.add_constructor(_TAG + "value", SafeConstructor.construct_yaml_str)


def read_yaml(file: SourceFile, json_only: bool) -> Any:
    """Raises Refusal."""
    if len(file.text) > MAX_YAML_CHARS:
        message = f"the YAML is larger than {MAX_YAML_CHARS >> 20} MB"
        raise Refusal(error("limit-exceeded", Span(file), message, "convert it to JSON"))
    # The C parser, where one is installed, accepts different files.
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        with warnings.catch_warnings(action="ignore"):
            root = yaml.compose(file.text)
            if root is None:
                return None
            _Survey(file, yaml.constructor).measure(root, 0)
            value = yaml.constructor.construct_document(root)
    except RecursionError:
        raise Refusal(error(TOO_DEEP.rule, Span(file), TOO_DEEP.message, TOO_DEEP.help)) from None
    # The library lets plain exceptions through, as for an unknown version in a %YAML line.
    except (
        YAMLError,
        AssertionError,
        LookupError,
        TypeError,
        ValueError,
        OverflowError,
    ) as failure:
        raise _unparsable(file, failure) from None
    if flaw := find_flaw(value, json_only):
        raise Refusal(error(flaw.rule, _span(file, root, flaw.keys), flaw.message, flaw.help))
    return value


class _Survey:
    """Looks at each node once, before aliases are expanded."""

    def __init__(self, file: SourceFile, constructor: SafeConstructor) -> None:
        self._file, self._constructor = file, constructor
        self._sizes: dict[Node, int] = {}

    def measure(self, node: Node, depth: int) -> int:
        if node not in self._sizes:
            if depth > MAX_NESTING:
                message = f"{TOO_DEEP.message}, or holds an alias of itself"
                raise self._refusal(node, TOO_DEEP.rule, message, TOO_DEEP.help)
            if node.tag not in _PLAIN_TAGS:
                message = f"the tag {str(node.tag).replace(_TAG, '!!')} is not plain data"
                raise self._refusal(node, "unreadable-file", message, "remove it, or add quotes")
            self._sizes[node] = _CHARS_PER_VALUE + self._content(node, depth)
        if self._sizes[node] > _MAX_EXPANDED_CHARS:
            message = f"aliases expand this to more than {_MAX_EXPANDED_CHARS >> 20} MB"
            raise self._refusal(node, "limit-exceeded", message, "use fewer aliases of aliases")
        return self._sizes[node]

    def _content(self, node: Node, depth: int) -> int:
        if isinstance(node, ScalarNode):
            self._check_scalar(node)
            return len(node.value)
        children = node.value
        if isinstance(node, MappingNode):
            self._check_keys(node)
            children = [child for pair in children for child in pair]
        return sum(self.measure(child, depth + 1) for child in children)

    def _check_keys(self, node: MappingNode) -> None:
        # The library misses duplicates in a mapping that merges another.
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, ScalarNode):
                message = "a key is a list or a mapping"
                repair = "put text that starts with { or [ in quotes"
                raise self._refusal(key, "unreadable-file", message, repair)
            if (key.tag, key.value) in seen:
                message = f"{key.value!r} is a duplicate key"
                raise self._refusal(key, "unreadable-file", message, "keep one of the two")
            seen.add((key.tag, key.value))

    def _check_scalar(self, node: ScalarNode) -> None:
        if node.tag not in (_TAG + "str", _TAG + "merge"):
            try:
                self._constructor.construct_non_recursive_object(node)
            except (ValueError, LookupError, OverflowError):
                message = f"this is not a valid {str(node.tag).removeprefix(_TAG)}"
                repair = "correct it, or put it in quotes"
                raise self._refusal(node, "unreadable-file", message, repair) from None

    def _refusal(self, node: Node, rule: str, message: str, help: str) -> Refusal:
        return Refusal(error(rule, _span(self._file, node, ()), message, help))


def _span(file: SourceFile, node: Node, keys: tuple[Any, ...]) -> Span:
    for key in keys:
        if isinstance(node, MappingNode):
            node = next((value for name, value in node.value if name.value == str(key)), node)
        else:
            node = node.value[key]
    return Span(file, node.start_mark.index)


def _unparsable(file: SourceFile, failure: Exception) -> Refusal:
    mark = getattr(failure, "problem_mark", None)
    span = Span(file, mark.index if mark else getattr(failure, "position", 0))
    problem = getattr(failure, "problem", None) or str(failure).partition("\n")[0]
    repair = "indent with spaces, keep to one document, and put text that holds ': ' in quotes"
    if ":\xa0" in file.text:
        repair = "replace the no-break space after a colon with a plain one"
    return Refusal(error("syntax", span, f"invalid YAML: {problem[:200]}", repair))
