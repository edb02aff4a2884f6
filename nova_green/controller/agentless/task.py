"""The task that reads Prometheus. It has a thread of its own, so a slow answer delays nothing else."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nova_green.controller.agentless import curve_aggregates, reports
from nova_green.controller.agentless.usage import count_vcpu_hours
from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.inventory_names import some
from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import BackgroundTask
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.guest_use import GuestUse, usual_cpus
from nova_green.core.records import FROM_PROMETHEUS, BmcReading, GuestUses
from nova_green.core.scopes import WALL
from nova_green.core.sleep.headroom import Demand
from nova_green.core.units import HOUR_S
from nova_green.curves import refit, window
from nova_green.db import settings
from nova_green.db.curves import load_known, load_peers, load_window, save_curve
from nova_green.db.host_reports import GUEST_USES, READINGS, REPORTS
from nova_green.db.notices import CONFIGURATION, Notice
from nova_green.errors import GreenError, first_line
from nova_green.prometheus.live import HostReading, Source

LOG = logging.getLogger(__name__)

READS_PER_COUNT = 15  # between two listings of all servers
SAME_SCRAPE_S = 0.5  # the times that two reads give for one scrape differ by their latency
MAX_NAMED = 5


class AgentlessTask(BackgroundTask):
    name = "the hosts without a sampler"

    def __init__(self, store: LeaderStore, gateway: Gateway, source: Source, config: Any) -> None:
        self._store, self._gateway, self._source = store, gateway, source
        self._options, self._refit_interval_s = (
            config.green_prometheus,
            config.green_controller.refit_interval_s,
        )
        self._read_s, self._began_s = -math.inf, store.clock()
        self._sampled: dict[str, tuple[float, float]] = {}  # the time and watts of each host's last sample
        self.notices: list[Notice] = []

    def run(
        self, arrays: HostArrays, statuses: HostStatus, headroom: Sequence[Demand], wake_s: float
    ) -> None:
        store, interval_s = self._store, self._options.interval_s
        if store.clock.running_s() - self._read_s < interval_s:
            return
        self._read_s = store.clock.running_s()
        try:
            self._read(arrays, statuses)
        except GreenError as error:
            self._tell(
                Notice(CONFIGURATION, f"Prometheus cannot be read: {first_line(error)}", is_failure=True)
            )
        if not statuses.is_whole:
            return
        stored = store.reports
        ours = {host for host in arrays.names if host in stored and stored[host].source == FROM_PROMETHEUS}
        curves = {host: one[1] for host, one in store.curves.items() if host in ours and one[0] == WALL}
        with log_and_continue("The aggregates of curves"):
            wanted = curves if self._options.publish_curves else {}
            # A cycle starts this task only if its last run had ended before the cycle listed the aggregates.
            curve_aggregates.publish(self._gateway, statuses.snapshot.aggregates, wanted)
        unsampled = ours | (set(arrays.names) - stored.keys())
        count_vcpu_hours(
            store.database, store.token, self._gateway, unsampled, store.clock(), READS_PER_COUNT * interval_s
        )

    def _read(self, arrays: HostArrays, statuses: HostStatus) -> None:
        store, snapshot, asked_s = self._store, statuses.snapshot, self._store.clock()
        readings = self._source.read(
            {host: snapshot.node_names.get(host, host) for host in snapshot.services}
        )
        latency_s = store.clock() - asked_s
        told = settings.load_setting(store.database, settings.CELLS) or {}
        cells, bmcs = reports.cell_names(told.get("hosts", {}), store.reports), READINGS.load(store.database)
        uses, up = (
            GUEST_USES.load(store.database),
            {host for host in arrays.names if snapshot.services[host].up},
        )
        lacking = set()
        for host in sorted(up & readings.by_host.keys()):
            if reports.needs_stand_in(store.reports.get(host), store.record(host), asked_s, self._began_s):
                reading, cpus = readings.by_host[host], int(arrays.cpus[arrays.index[host]])
                if None in (reading.load, reading.guests, reading.uuid or reading.serial):
                    lacking.add(host)
                with log_and_continue(host):
                    cell = cells.get(host, "")
                    if self._save(host, cpus, reading, bmcs.get(host), cell, asked_s, latency_s):
                        self._save_guest_use(host, reading, uses.get(host), asked_s)
        self._rename_cells({host: cells[host] for host in cells.keys() - up})
        # Prometheus always has series of other machines, which matter only while a host lacks its own.
        unused = "; ".join(readings.unmatched[:MAX_NAMED])
        text = f"Prometheus lacks series of {some(lacking)}. These were not used: {unused}"
        self._tell(Notice(CONFIGURATION, text) if lacking and unused else None)

    def _save(
        self,
        host: str,
        cpus: int,
        reading: HostReading,
        bmc: BmcReading | None,
        cell: str,
        asked_s: float,
        latency_s: float,
    ) -> bool:
        """False if there is nothing recent, or if a sampler has reported meanwhile."""
        database, record = self._store.database, self._store.record(host)
        known, report = load_known(database, host), reports.report_of(reading, record, cell, asked_s)
        if report is None or not reports.needs_stand_in(known.report, record, asked_s, self._began_s):
            return False
        scope, samples = None, window.EMPTY
        if sample := reports.power_sample(reading, bmc, record, asked_s):
            _, time_s, power_w = sample
            last_s, last_w = self._sampled.get(host, (-math.inf, 0.0))
            is_new = power_w != last_w or time_s - last_s > SAME_SCRAPE_S + latency_s
            # A whole server's curve must not be lost because its meter is away, and only RAPL is left.
            is_downgrade = (
                known.curve and known.curve.scope == WALL and known.curve.power_w and sample[0] != WALL
            )
            if is_new and not is_downgrade:
                scope, samples = sample[0], window.make_samples([time_s], np.array([reading.load]), [power_w])
                self._sampled[host] = time_s, power_w
        # A sampler counts the same machine's CPUs and names it in another way, which would reset its curve.
        cpus, model = (known.curve.cpus, known.curve.model) if known.curve else (cpus, "")
        measured = refit.Measurements(host, scope, cpus, samples, False, model or reading.model)
        curve, new_window, _ = refit.add_samples(
            known.curve,
            partial(load_window, database, host),
            measured,
            asked_s,
            self._refit_interval_s,
            partial(load_peers, database),
        )
        with database.giving_way():
            return save_curve(database, curve, new_window, report)

    def _save_guest_use(self, host: str, reading: HostReading, last: GuestUses | None, now_s: float) -> None:
        """As with the sampler, a server's history outlasts a time in which libvirt says nothing."""
        is_emptied = reading.guests == 0 and last and last.by_server
        if not (reading.guest_cpus or is_emptied):
            return
        span_s, by_server = min(max(now_s - last.time_s, 1.0) if last else 1.0, HOUR_S), {}
        for server, busy in (reading.guest_cpus or {}).items():
            before = GuestUse(*(last.by_server if last else {}).get(server, (0.0, 0.0, 0.0)))
            usual = usual_cpus(before.usual_cpus, before.watched_s, busy, span_s)
            by_server[server] = [round(busy, 3), round(usual, 3), before.watched_s + span_s]
        GUEST_USES.save(self._store.database, {host: GuestUses(now_s, by_server)})

    def _rename_cells(self, cells: Mapping[str, str]) -> None:
        """For sleeping hosts, when their cell gets its first sampler or loses its last."""
        known = self._store.reports
        stale = [
            host
            for host in cells.keys() & known.keys()
            if known[host].source and known[host].cell != cells[host]
        ]
        if stale:
            # Read again, so that no report of a host that has woken since the cycle began is overwritten.
            fresh = REPORTS.load(self._store.database, stale)
            renamed = {host: replace(one, cell=cells[host]) for host, one in fresh.items() if one.source}
            REPORTS.save(self._store.database, renamed)

    def _tell(self, notice: Notice | None) -> None:
        if notice and notice not in self.notices:
            LOG.warning("%s", notice.text)
        self.notices = [notice] if notice else []
