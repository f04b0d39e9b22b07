"""What one request is suspected of, and how large a loss has to be to count."""

from typing import NamedTuple

from promptc.analysis.audit.hindsight import Doubt
from promptc.analysis.audit.model import Fault
from promptc.analysis.audit.sent import Sent

# As for the build's stranded-text rule: where it warns, and where it is an error.
NOTABLE_TOKENS = 256
SERIOUS_TOKENS = 1024


class Verdict(NamedTuple):
    fault: Fault
    earlier: Sent
    # Estimates: what the request should have been given by the cache, and what it lost besides.
    read_tokens: int
    lost_tokens: int
    doubt: Doubt | None = None
    # The first block in which the two differ.
    block: int = 0
