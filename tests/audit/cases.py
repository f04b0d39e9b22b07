"""The APIs and the pairs of requests over which the tests of causes run."""

import pytest

from tests.audit.logs import (
    APIS,
    MARKED,
    body,
    talk,
)

every_api = pytest.mark.parametrize("api", APIS)
marked_api = pytest.mark.parametrize("api", MARKED)
claude_api = pytest.mark.parametrize("api", ["anthropic", "bedrock"])
# Whether the second request carries on the first's conversation, or starts its own.
either_way = pytest.mark.parametrize("turns", [talk("a", 1), talk("b", 0)], ids=["same", "new"])


def pair(api, turns, first, second):
    return [body(api, turns=talk("a", 0), **first), body(api, turns=turns, **second)]
