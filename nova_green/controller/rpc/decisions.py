"""The `report_decisions` call."""

import itertools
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
from nova_green.db import settings
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.db.host_reports import from_json
from nova_green.formats.text import is_name

MAX_RECORD_CHARS = 16_384
MAX_TIME_S = 1e11
MAX_HOSTS = 100_000
CELLS_INTERVAL_S = 300.0


class DecisionEndpoint:
    target = oslo_messaging.Target(version=rpc.VERSION)

    def __init__(
        self, database: Database, clock: Callable[[], float] = PROCESS_CLOCK, wants_cells: bool = False
    ) -> None:
        self._database, self._clock, self._wants_cells = database, clock, wants_cells

    @oslo_messaging.expected_exceptions(ValueError, *DATABASE_ERRORS)
    def report_decisions(
        self,
        context: object,
        /,
        worker: Any = None,
        decisions: Any = None,
        cells: Any = None,
        **_from_newer_senders: object,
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
        return self._exchange_cells(cells) if self._wants_cells else {}

    def _exchange_cells(self, cells: Any) -> dict[str, Any]:
        now_s = self._clock()
        if cells is not None:
            if not _are_cells(cells):
                raise ValueError(f"cells must map ids to lists of names, with at most {MAX_HOSTS} in all")
            settings.save_setting(self._database, settings.CELLS, {"time_s": now_s, "hosts": cells})
            return {}
        stored = settings.load_setting(self._database, settings.CELLS)
        return {} if stored and abs(now_s - stored["time_s"]) < CELLS_INTERVAL_S else {"wants_cells": True}


def _are_cells(cells: Any) -> bool:
    if not (isinstance(cells, dict) and all(isinstance(hosts, list) for hosts in cells.values())):
        return False
    names = [*cells, *itertools.chain.from_iterable(cells.values())]
    return len(names) <= MAX_HOSTS and all(map(is_name, names))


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
