"""Checks a host's batch of usage against its watts and against Nova, and stores what passes.

A sampler sends a batch with every report until it is acknowledged. So Nova is asked on another thread, and a
later report gets the acknowledgement. While Nova or the host's cell is away, the batch stays with the host.
"""

import logging
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from nova_green.controller.rpc.counters import REFUSED
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.power import MAX_POWER_W
from nova_green.core.units import DAY_S, HOUR_S, J_PER_KWH
from nova_green.core.usage import NO_SERVER, SampledHour, Usage
from nova_green.db import accounts
from nova_green.db import usage as db_usage
from nova_green.db.database import Database, again_after_deadlock
from nova_green.db.usage import LastBatch

LOG = logging.getLogger(__name__)

UNKNOWN_SPAN_S = DAY_S  # what a batch may cover if no earlier one dates it
SLACK_S = 120.0  # for a meter's lag, and for the clocks of two controllers
MAX_CO2_KG_PER_KWH = 10.0  # a sampler takes no higher intensity from us
MAX_SERVER_VCPUS = 4096  # KVM's limit
TIME_MARGIN = 2.0  # a host's first batches may be older than `UNKNOWN_SPAN_S`
ROUNDING = 1 + 1e-6

# (host, servers, since_s) -> the project of each that Nova has had on the host since then
ProjectsOn = Callable[[str, Collection[str], float], Mapping[str, str]]


class Batch(NamedTuple):
    host: str
    id: str
    rows: Sequence[Usage]
    is_partial: bool
    hours: Sequence[SampledHour] = ()
    follows: str | None = None  # this and the next are as in `rpc.UsageBatch`
    has_more: bool = False


class _Claim(NamedTuple):
    batch: Batch
    last: LastBatch | None  # as it was stored when this one came
    start_s: float  # none of its energy was metered before
    came_s: float
    most_w: float


class UsageChecker:
    def __init__(self, database: Database, projects_on: ProjectsOn | None) -> None:
        """Without `projects_on`, a host is believed as to whose servers it has."""
        self._database, self._projects_on = database, projects_on
        self._waiting: dict[str, _Claim] = {}  # by host, in the order of their arrival
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None

    def take(self, batch: Batch, most_w: Callable[[], float], now_s: float) -> bool:
        """Whether the host may now forget the batch, because it has been stored or refused."""
        last = db_usage.last_batch(self._database, batch.host)
        if last and last.batch == batch.id:
            return True
        if last and batch.follows not in (None, last.batch):
            LOG.warning("Skipping usage that %s has read from an outdated file", batch.host)
            return True
        claim = _Claim(batch, last, _start_s(last, now_s), now_s, most_w())
        claim = claim._replace(batch=_believable(claim))
        if not (self._projects_on and self._unconfirmed(claim)):
            return self._store(claim, claim.batch.rows)
        with self._lock:
            self._waiting[batch.host] = claim
            if self._worker is None:
                self._worker = threading.Thread(target=self._work, name="usage", daemon=True)
                self._worker.start()
        return False

    def wait(self) -> None:
        """Until Nova has been asked about every batch that has come."""
        if worker := self._worker:
            worker.join()

    def _work(self) -> None:
        while claim := self._next():
            with log_and_continue(f"The usage of {claim.batch.host}"):
                self._ask_nova(claim)

    def _next(self) -> _Claim | None:
        with self._lock:
            if self._waiting:
                return self._waiting.pop(next(iter(self._waiting)))
            self._worker = None
            return None

    def _ask_nova(self, claim: _Claim) -> None:
        host, rows = claim.batch.host, claim.batch.rows
        if db_usage.last_batch(self._database, host) != claim.last:
            return  # it was sent again while it was being checked
        assert self._projects_on
        unconfirmed = self._unconfirmed(claim)
        projects = self._projects_on(host, {row.server for row in unconfirmed}, claim.start_s)
        if false := {row for row in unconfirmed if projects.get(row.server) != row.project_id}:
            row = min(false)
            example = f"server {row.server} of project {row.project_id}"
            _refuse("server", host, f"{len(false)} rows that Nova does not confirm, such as {example}")
        self._store(claim, [row for row in rows if row not in false])

    def _unconfirmed(self, claim: _Claim) -> list[Usage]:
        """Nova is asked about a server once for each day."""
        known = db_usage.owners(self._database, claim.batch.host, int(claim.start_s // DAY_S))
        rows = (row for row in claim.batch.rows if row.server != NO_SERVER)
        return [row for row in rows if (row.day, row.server, row.project_id) not in known]

    def _store(self, claim: _Claim, rows: Sequence[Usage]) -> bool:
        batch, last = claim.batch, claim.last
        # The next batch begins where this one ends. That is no sooner than the host could have drawn this
        # energy, and no sooner than the last one was added, since a sampler closes no batch before that.
        covered_s = claim.start_s + _energy_kwh(rows, batch.hours) * J_PER_KWH / claim.most_w
        if last and last.added_s is not None and last.added_s <= claim.came_s and not batch.has_more:
            covered_s = max(covered_s, last.added_s)
        new = LastBatch(batch.id, claim.came_s, covered_s)
        return _add(self._database, batch._replace(rows=rows), last, new)


@again_after_deadlock
def _add(database: Database, batch: Batch, last: LastBatch | None, new: LastBatch) -> bool:
    with database.transaction():
        # This must come first. After a deadlock it runs again by itself, and all before it would be undone.
        is_added: bool = db_usage.add_after(database, batch.host, last, new, batch.rows, batch.is_partial)
        if is_added and batch.hours:
            accounts.add_sampled(database, batch.host, batch.hours, not batch.is_partial)
        return is_added


def _believable(claim: _Claim) -> Batch:
    """The batch, without what the host cannot have measured in the time since its last one."""
    batch, span_s = claim.batch, claim.came_s - claim.start_s + SLACK_S
    most_kwh, most_s = claim.most_w * span_s / J_PER_KWH, TIME_MARGIN * span_s
    if (energy_kwh := _energy_kwh(batch.rows, batch.hours)) > most_kwh:
        _refuse("energy", batch.host, f"{energy_kwh:.3f} kWh, as it can have drawn only {most_kwh:.3f}")
        return batch._replace(rows=[], hours=[])
    rows = [row for row in batch.rows if _is_consistent(row, most_s)]
    if len(rows) < len(batch.rows):
        _refuse("energy", batch.host, "rows whose carbon, vCPUs or project do not fit their energy or server")
    hours = [hour for hour in batch.hours if _is_possible(hour)]
    if max(sum(hour.metered_s for hour in hours), sum(hour.running_s for hour in hours)) > most_s:
        hours = []
    if len(hours) < len(batch.hours):
        _refuse("energy", batch.host, "hours whose energy or load does not fit the time that has passed")
    return batch._replace(rows=rows, hours=hours)


def _energy_kwh(rows: Sequence[Usage], hours: Sequence[SampledHour]) -> float:
    """Both tell of the same energy."""
    return max(sum(row.energy_kwh for row in rows), sum(hour.energy_kwh for hour in hours))


def _start_s(last: LastBatch | None, now_s: float) -> float:
    if last is None or last.added_s is None or last.covered_s is None:
        return now_s - UNKNOWN_SPAN_S
    clock_was_set_back = last.added_s > now_s
    return now_s - UNKNOWN_SPAN_S if clock_was_set_back else last.covered_s


def _is_possible(hour: SampledHour) -> bool:
    most_kwh = MAX_POWER_W * hour.metered_s / J_PER_KWH
    return hour.energy_kwh <= most_kwh * ROUNDING and hour.load_s <= hour.running_s * ROUNDING


def _is_consistent(row: Usage, most_s: float) -> bool:
    return (
        (row.server == NO_SERVER) == (row.project_id == "")
        and row.rated_kwh <= row.energy_kwh * ROUNDING
        and row.co2_kg <= row.rated_kwh * MAX_CO2_KG_PER_KWH * ROUNDING
        and row.vcpu_h * HOUR_S <= (0 if row.server == NO_SERVER else MAX_SERVER_VCPUS * most_s)
    )


def _refuse(reason: str, host: str, what: str) -> None:
    REFUSED.labels(reason).inc()
    LOG.warning("Refusing usage from %s: %s", host, what)
