"""Makes usage logs as an application does: the real loader, billed by the simulated cache."""

import json
from datetime import UTC, datetime
from unittest import mock

import promptc
from promptc.analysis.simulator import Simulator
from promptc.providers.body_reader import read_body
from promptc.providers.models import rules_for
from tests.loopback import REPLIES, Answer

START = datetime(2026, 12, 14, tzinfo=UTC).timestamp()


class Fleet:
    """Sends requests at chosen times, in seconds from START and in order."""

    def __init__(self, path):
        self.path = path
        self.sink = promptc.UsageLog(path)
        self.cache = Simulator()
        # What the simulator billed for each request, for checks that do not trust the log.
        self.bills = []

    def send(self, request, at, seconds=None, gateway=None, cache=None, **tags):
        """`gateway` may change the request on its way. Returns the reply."""
        rules = rules_for(request._linked.artifact.model)
        view = read_body(request.to(), rules)
        billed = (cache or self.cache).send(gateway(view) if gateway else view, at)
        self.bills.append(billed)
        written = sum(billed.written.values())
        answer = Answer(uncached=billed.uncached, read=billed.read, written=written)
        reply = REPLIES[rules.api](answer, len(self.bills))
        if rules.api == "anthropic":
            split = {f"ephemeral_{ttl}_input_tokens": n for ttl, n in billed.written.items()}
            reply["usage"]["cache_creation"] = split
        seconds = seconds(billed) if callable(seconds) else seconds
        with mock.patch("time.time_ns", return_value=int((START + at + (seconds or 0)) * 1e9)):
            request.record(reply, seconds, **tags)
        return reply

    def records(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()]


def drop_markers(view):
    return view._replace(blocks=[it._replace(marker=None) for it in view.blocks], automatic=None)
