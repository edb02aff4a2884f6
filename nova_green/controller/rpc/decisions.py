"""The `report_decisions` call."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import oslo_messaging

from nova_green import rpc
from nova_green.controller.rpc.counters import DECISIONS_RECEIVED
from nova_green.controller.rpc.untrusted import number_in
from nova_green.controller.state.clock import PROCESS_CLOCK
from nova_green.core.records import Decision, Worker
from nova_green.db import decisions as db_decisions
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.db.host_reports import from_json
from nova_green.formats.text import is_name

MAX_RECORD_CHARS = 16_384
MAX_TIME_S = 1e11


class DecisionEndpoint:
    target = oslo_messaging.Target(version=rpc.VERSION)

    def __init__(self, database: Database, clock: Callable[[], float] = PROCESS_CLOCK) -> None:
        self._database, self._clock = database, clock

    @oslo_messaging.expected_exceptions(ValueError, *DATABASE_ERRORS)
    def report_decisions(
        self, context: object, /, worker: Any = None, decisions: Any = None, **_from_newer_senders: object
    ) -> dict[str, Any]:
        sender = _parsed(Worker, worker)
        if not (sender and _is_worker(sender)):
            raise ValueError("worker must have a scheduler, a pid and a time of starting")
        if not isinstance(decisions, list) or len(decisions) > rpc.MAX_DECISIONS_PER_CALL:
            raise ValueError(f"decisions must be a list of at most {rpc.MAX_DECISIONS_PER_CALL}")
        # Refusing a bad one would have the worker send them all again for ever.
        good = [
            one for one in (_parsed(Decision, fields) for fields in decisions) if one and _is_storable(one)
        ]
        DECISIONS_RECEIVED.inc(db_decisions.save(self._database, replace(sender, time_s=self._clock()), good))
        return {}


def _parsed(kind: type, fields: Any) -> Any:
    try:
        return (
            from_json(kind, fields) if len(json.dumps(fields, allow_nan=False)) <= MAX_RECORD_CHARS else None
        )
    except (AttributeError, TypeError, ValueError, RecursionError):
        return None


def _is_time(value: object) -> bool:
    return 0 < number_in(value) < MAX_TIME_S


def _is_worker(worker: Worker) -> bool:
    has_pid = type(worker.pid) is int and 0 < worker.pid < 2**31
    return is_name(worker.scheduler) and has_pid and _is_time(worker.started_s)


def _is_storable(decision: Decision) -> bool:
    hosts_fit = all(host is None or is_name(host) for host in (decision.host, decision.preferred))
    return (
        is_name(decision.id, 32) and is_name(decision.server, 36) and hosts_fit and _is_time(decision.time_s)
    )
