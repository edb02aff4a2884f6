"""Logging in to every BMC for `nova-green config check`, and matching its identity with its host's."""

import functools
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from oslo_config import cfg

from nova_green.conf.mistakes import Mistake
from nova_green.core.records import HostRecord, HostReport, Phase
from nova_green.core.sleep import bmc_identity
from nova_green.db import models
from nova_green.db.host_reports import from_json
from nova_green.db.revision import reading
from nova_green.drivers.power import Bmc, Identity
from nova_green.errors import GreenError

THREADS = 64
LOGOUT_S = 5.0


class Answer(NamedTuple):
    is_on: bool
    identity: Identity
    endpoint: Any


class Hosts:
    """What the database has of the hosts that Nova lists."""

    def __init__(
        self,
        reports: Mapping[str, HostReport] | None = None,
        records: Mapping[str, HostRecord] | None = None,
    ) -> None:
        self.reports, self.records = reports or {}, records or {}
        self.not_awake = {host for host, record in self.records.items() if record.phase != Phase.AWAKE}
        self._by_key: dict[bytes | str, set[str]] = defaultdict(set)
        for host, report in self.reports.items():
            for key in bmc_identity.keys_of(report.uuid, report.serial):
                self._by_key[key].add(host)

    def like(self, known: Identity) -> set[str]:
        """Those whose firmware has any UUID or serial number in common with what a BMC shows."""
        keys = [bmc_identity.keys_of(uuid, None) for uuid in known.uuids]
        keys += [bmc_identity.keys_of(None, serial) for serial in known.serials]
        return {host for key in frozenset().union(*keys) for host in self._by_key.get(key, ())}

    def mismatch(self, host: str, known: Identity) -> str:
        report = self.reports[host]
        return bmc_identity.mismatch(report.uuid, report.serial, known.uuids, known.serials)


def read_hosts(conf: cfg.ConfigOpts) -> Hosts:
    """Only columns that every revision has, since the tables may not have been upgraded yet."""

    def load(table: Any, column: Any, kind: type) -> dict[str, Any]:
        rows = connection.execute(table.select().with_only_columns(table.c.host, column))
        return {host: from_json(kind, {**values, "host": host}) for host, values in rows}

    with reading(conf) as connection:
        reports = load(models.HOST_REPORTS, models.HOST_REPORTS.c[1], HostReport)
        # A host that was renamed leaves a report behind, which has its identity.
        if listed := set(connection.scalars(models.HOST_VIEWS.select())):
            reports = {host: report for host, report in reports.items() if host in listed}
        return Hosts(reports, load(models.HOSTS, models.HOSTS.c.record, HostRecord))


def ask_all(bmcs: Mapping[str, Bmc], timeout_s: float) -> dict[str, Answer | GreenError]:
    logged_in: set[str] = set()
    deadline_s = time.monotonic() + timeout_s

    def ask(host: str) -> Answer | GreenError:
        bmc = bmcs[host]
        logged_in.add(host)
        try:
            is_on = bmc.is_on()
            if time.monotonic() >= deadline_s:
                return _too_late(timeout_s)  # another call could log in again, after the logout below
            return Answer(is_on, bmc.identity(), bmc.endpoint)
        finally:
            bmc.close()
            logged_in.discard(host)

    answers = in_parallel({host: functools.partial(ask, host) for host in sorted(bmcs)}, timeout_s)
    in_parallel({host: bmcs[host].close for host in logged_in.copy()}, LOGOUT_S)
    return answers


def judge(host: str, answer: Answer, hosts: Hosts) -> tuple[Mistake | None, str]:
    """As the controller would before a shutdown. The text is for a BMC with no mistake."""
    known, power = answer.identity, f"the host is {'on' if answer.is_on else 'off'}"
    if others := sorted(name for name in hosts.like(known) - {host} if not hosts.mismatch(name, known)):
        return Mistake(f"it is not shown to be this host's: it matches {', '.join(others[:3])}"), ""
    if host not in hosts.reports:
        text = f"it answers, and {power}, but no sampler has reported the identity of this host"
        return Mistake(text, is_certain=False), ""
    if not (mismatch := hosts.mismatch(host, known)):
        return None, f"its identity matches, and {power}"
    report, alike = hosts.reports[host], hosts.like(known)
    if alike and host not in alike:
        mismatch += f", and its serial number is that of {min(alike)}"
    elif answer.endpoint is not None and host in hosts.records:
        code = bmc_identity.vouching_code(host, report.uuid, report.serial, answer.endpoint, *known)
        if hosts.records[host].vouched_bmc == code:
            return None, f"an operator has vouched for it, and {power}"
    return Mistake(f"it is not shown to be this host's: {mismatch}"), ""


def in_parallel(calls: Mapping[str, Callable[[], Any]], timeout_s: float) -> dict[str, Any]:
    """Each call's result, or a GreenError. A pool's threads would keep the program from ending."""
    waiting: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    threads = [threading.Thread(target=lambda: work(), daemon=True) for _ in range(min(THREADS, len(calls)))]
    for name in (*calls, *[None] * len(threads)):
        waiting.put(name)
    not_asked = GreenError(f"it was not asked, because the others took {timeout_s:g} s: raise --timeout")
    results: dict[str, Any] = dict.fromkeys(calls, not_asked)
    deadline_s = time.monotonic() + timeout_s

    def work() -> None:
        while (name := waiting.get()) is not None and time.monotonic() < deadline_s:
            results[name] = _too_late(timeout_s)
            try:
                results[name] = calls[name]()
            except GreenError as error:
                results[name] = error
            except Exception as error:  # its text may quote a request, with a password
                results[name] = GreenError(f"the check failed with {type(error).__name__}")

    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline_s - time.monotonic(), 0))
    return results.copy()


def _too_late(timeout_s: float) -> GreenError:
    return GreenError(f"it did not answer within {timeout_s:g} s")
