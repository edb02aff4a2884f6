"""The `hold_request` and `end_hold` calls, which only the leader answers."""

from typing import Any

import oslo_messaging

from nova_green import rpc
from nova_green.controller.rpc.untrusted import number_in, text_in
from nova_green.controller.sleep.held_requests import HeldRequests, Hold
from nova_green.core.sleep.holds import Candidate, HeldRequest
from nova_green.core.units import DAY_S
from nova_green.formats.text import is_name

MAX_COUNT = 10**6
MAX_REASON_CHARS = 300


class HoldEndpoint:
    target = oslo_messaging.Target(version=rpc.VERSION)

    def __init__(self, held_requests: HeldRequests) -> None:
        self._held_requests = held_requests

    @oslo_messaging.expected_exceptions(ValueError)
    def hold_request(
        self, context: object, /, request: Any = None, **_from_newer_senders: object
    ) -> rpc.HoldReply:
        return self._held_requests.poll(_hold(request))

    @oslo_messaging.expected_exceptions(ValueError)
    def end_hold(
        self, context: object, /, id: Any = None, outcome: Any = None, reason: Any = "", **_newer: object
    ) -> None:
        text = reason[:MAX_REASON_CHARS] if isinstance(reason, str) else ""
        self._held_requests.end(str(id), rpc.HoldOutcome(outcome), text)


def _hold(fields: Any) -> Hold:
    if not (isinstance(fields, dict) and is_name(fields.get("id")) and is_name(fields.get("project_id"))):
        raise ValueError("a request must have an id and a project_id")
    count, servers, rows = fields.get("count"), fields.get("servers"), fields.get("candidates")
    if not (isinstance(count, int) and _is_count(count) and count > 0):
        raise ValueError("count must be a whole number above 0")
    if not (isinstance(servers, list) and len(servers) <= rpc.MAX_HOLD_SERVERS):
        raise ValueError(f"servers must be a list of at most {rpc.MAX_HOLD_SERVERS}")
    if not (isinstance(rows, list) and len(rows) <= rpc.MAX_HOLD_CANDIDATES):
        raise ValueError(f"candidates must be a list of at most {rpc.MAX_HOLD_CANDIDATES}")
    candidates = {one.host: one for one in map(_candidate, rows) if one.fits and one.most}
    operation, flavor = text_in(fields.get("operation")) or "request", text_in(fields.get("flavor")) or "?"
    waited_s = number_in(fields.get("waited_s"))
    return Hold(
        id=fields["id"],
        project_id=fields["project_id"],
        servers=[server for server in servers if is_name(server, 36)],
        what=f"the {operation} of {'a server' if count == 1 else f'{count} servers'} of flavor {flavor}",
        waited_s=waited_s if 0 <= waited_s <= DAY_S else 0.0,
        can_wait=fields.get("can_wait") is True,
        request=HeldRequest(
            count, list(candidates.values()), text_in(fields.get("group")), fields.get("together") is True
        ),
    )


def _candidate(row: Any) -> Candidate:
    # A newer scheduler may add fields.
    if isinstance(row, list | tuple) and len(row) >= len(Candidate._fields):
        host, fits, most, sleeps, up = row[: len(Candidate._fields)]
        if is_name(host) and _is_count(fits) and _is_count(most):
            return Candidate(host, min(fits, MAX_COUNT), min(most, MAX_COUNT), sleeps is True, up is True)
    raise ValueError(f"each candidate must be a list of {', '.join(Candidate._fields)}")


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0
