"""The `report_samples` call: check a host's report, store it, refit when due, and answer with the curve."""

import itertools
import logging
import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import oslo_messaging

from nova_green import rpc
from nova_green.controller.rpc.batches import read_batch
from nova_green.controller.rpc.counters import REPORTS_RECEIVED
from nova_green.controller.rpc.senders import SenderCheck, is_listed
from nova_green.controller.rpc.untrusted import number_in, text_in
from nova_green.controller.rpc.usage import ProjectsOn, UsageChecker
from nova_green.controller.site.ranks import SiteInfo
from nova_green.controller.state.clock import PROCESS_CLOCK
from nova_green.core.power import MAX_POWER_W
from nova_green.core.records import GuestUses, HostReport, HostView
from nova_green.core.scopes import SCOPES
from nova_green.curves import refit, window
from nova_green.curves.sensor import Samples
from nova_green.db.curves import HostCurve, Known, load_known, load_peers, load_window, save_curve
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.db.host_reports import GUEST_USES
from nova_green.formats.text import is_name

LOG = logging.getLogger(__name__)

MAX_CPUS = 2**20
WRITE_ATTEMPTS = 10
POWER_MARGIN = 2.0  # a host may draw more between its samples, or with its GPUs, than it has shown


class ReportEndpoint:
    target = oslo_messaging.Target(version=rpc.VERSION)

    def __init__(
        self,
        database: Database,
        refit_interval_s: float,
        clock: Callable[[], float] = PROCESS_CLOCK,
        cell: str = "",
        carbon_g_per_kwh: float | None = None,
        cells: Collection[str] | None = None,
        projects_on: ProjectsOn | None = None,
    ) -> None:
        """`cells` are all that the controller listens to. `projects_on` asks Nova, if there is a login."""
        self._senders, self.usage = SenderCheck(database, cell, cells), UsageChecker(database, projects_on)
        self._can_ask_nova = projects_on is not None
        self._database = database
        self._refit_interval_s = refit_interval_s
        self._clock = clock
        self._cell = cell
        self._sites = SiteInfo(database, clock)
        self._default_carbon_g_per_kwh = carbon_g_per_kwh

    # The host is told, and keeps its samples. A traceback for each report would fill the log.
    @oslo_messaging.expected_exceptions(ValueError, *DATABASE_ERRORS)
    def report_samples(
        self,
        context: object,
        /,
        host: Any = None,
        scope: Any = None,
        cpus: Any = None,
        samples: Any = None,
        calibration: Any = False,
        state: Any = None,
        **_from_newer_senders: object,
    ) -> rpc.ReportReply:
        _check_report(host, scope, cpus, samples)
        REPORTS_RECEIVED.inc()
        new = _parse_samples(samples)
        if scope is None:
            new["power_w"] = 0  # without a scope, it is not known what the watts cover
        host_state = cast(rpc.ReportState, state) if isinstance(state, dict) else None
        model = text_in(state.get("model")) if host_state else None
        measured = refit.Measurements(host, scope, cpus, new, calibration is True, model)
        for _ in range(WRITE_ATTEMPTS):
            known = load_known(self._database, host)
            self._senders.check(host, known)
            report = None if host_state is None else self._report_in(host_state, scope, known)
            if curve := self._store_samples(known, measured, report):
                reply = rpc.ReportReply(status=str(curve.status), scope=curve.scope, power_w=curve.power_w)
                if host_state:
                    # A new host keeps its usage until a leader has seen it in Nova.
                    if is_listed(known.view) or not self._can_ask_nova:
                        reply.update(self._store_usage(curve, scope, host_state.get("usage")))
                        self._store_guest_use(host, cpus, host_state.get("guest_use"))
                    reply.update(self._context_for(known.view))
                return reply
        raise TimeoutError(f"too many simultaneous reports from {host}")

    def _context_for(self, view: HostView | None) -> rpc.ReportReply:
        """What a host cannot know by itself: its site's state, its unmovable servers, and our time."""
        reply = rpc.ReportReply()
        site = self._sites.for_zone((view and view.zone) or "")
        if "site_rank" in site:
            reply["site_rank"] = int(site["site_rank"])
        carbon_g_per_kwh = site.get("carbon_g_per_kwh", self._default_carbon_g_per_kwh)
        if carbon_g_per_kwh is not None:
            reply["carbon_g_per_kwh"] = carbon_g_per_kwh
        if view and view.anchors is not None:
            reply["anchors"] = view.anchors
        if view and view.never_sleeps:
            reply["never_sleeps"] = True
        reply["clock_s"] = float(self._clock())
        return reply

    def _report_in(self, state: rpc.ReportState, scope: str | None, known: Known) -> HostReport | None:
        """None if it is older than the stored one."""
        stored, listed_id = known.report, known.view.service_id if known.view else None
        now_s, guests, version = self._clock(), state.get("guests"), state.get("nova_version")
        counted_s, load, power_w = (number_in(state.get(key)) for key in ("clock_s", "load", "power_w"))
        # An undated count may have waited for any length of time, so it proves nothing.
        dated = not math.isnan(counted_s)
        report = HostReport(
            time_s=min(counted_s, now_s) if dated else now_s,
            cell=self._cell,
            uuid=text_in(state.get("uuid")),
            serial=text_in(state.get("serial")),
            guests=guests if dated and type(guests) is int and guests >= 0 else None,
            load=load if 0 <= load <= 1 else None,
            power_w=power_w if scope and 0 < power_w <= MAX_POWER_W else None,
            scope=scope,
            nova_version=version if type(version) is int and 0 < version < 1e6 else None,
            hypervisor_away="guests" in state and guests is None,
            libvirt_problem=text_in(state.get("libvirt_problem")),
            counts_parked_cpus="cpus" in state,
            service_id=listed_id or (stored.service_id if stored else None),
        )
        # One that was stored before our clock was set back only seems later.
        return None if stored and report.time_s < stored.time_s <= now_s else report

    def _store_usage(self, curve: HostCurve, scope: str | None, sent: Any) -> rpc.ReportReply:
        batch = read_batch(self._database, curve.host, scope, sent, self._clock())
        if batch and self.usage.take(batch, partial(self._most_w, curve), self._clock()):
            return {"usage_id": batch.id}
        return {}

    def _store_guest_use(self, host: str, cpus: int, uses: Any) -> None:
        if isinstance(uses, dict) and uses:
            first = itertools.islice(uses.items(), rpc.MAX_GUEST_USES)
            kept = {uuid: use[:3] for uuid, use in first if is_name(uuid, 36) and _is_guest_use(use, cpus)}
            GUEST_USES.save(self._database, {host: GuestUses(self._clock(), kept)})

    def _most_w(self, curve: HostCurve) -> float:
        samples = np.frombuffer(load_window(self._database, curve.host) + curve.pending, window.SAMPLE)
        highest_w = max([float(samples["power_w"].max(initial=0)), *(curve.power_w or ())])
        return min(POWER_MARGIN * highest_w, MAX_POWER_W) if highest_w > 0 else MAX_POWER_W

    def _store_samples(
        self, known: Known, measured: refit.Measurements, report: HostReport | None
    ) -> HostCurve | None:
        """The curve that is now stored, or None if another thread or controller wrote first."""
        host, stored, rescaled = measured.host, known.curve, None
        counted_parked_cpus = known.report and known.report.counts_parked_cpus
        sampler_was_upgraded = report and report.counts_parked_cpus and not counted_parked_cpus
        if stored and sampler_was_upgraded and stored.cpus < measured.cpus:
            # The machine is the same. The old sampler counted only the CPUs that were online.
            share = stored.cpus / measured.cpus
            rescaled = _with_loads_times(share, load_window(self._database, host))
            stored = replace(stored, cpus=measured.cpus, pending=_with_loads_times(share, stored.pending))
        curve, new_window, fit = refit.add_samples(
            stored,
            lambda: rescaled or load_window(self._database, host),
            measured,
            self._clock(),
            self._refit_interval_s,
            partial(load_peers, self._database),
        )
        if not save_curve(self._database, curve, rescaled if new_window is None else new_window, report):
            return None
        if fit and (not stored or stored.status != curve.status):
            LOG.info("The curve of %s is now %s, from %d samples", host, curve.status, fit.samples)
        return curve


def _with_loads_times(share: float, stored: bytes) -> bytes:
    samples = np.frombuffer(stored, window.SAMPLE).copy()
    samples["load"] = samples["load"] * share
    return samples.tobytes()


def _check_report(host: Any, scope: Any, cpus: Any, samples: Any) -> None:
    if not is_name(host):
        raise ValueError("host must be a name of 1 to 255 printable characters")
    if scope is not None and scope not in SCOPES:
        raise ValueError(f"scope must be null or one of {', '.join(SCOPES)}")
    if type(cpus) is not int or not 0 < cpus <= MAX_CPUS:
        raise ValueError(f"cpus must be a whole number from 1 to {MAX_CPUS}")
    if not isinstance(samples, list | tuple) or len(samples) > rpc.MAX_SAMPLES_PER_CALL:
        raise ValueError(f"samples must be a list of at most {rpc.MAX_SAMPLES_PER_CALL}")


def _parse_samples(samples: list[Any]) -> Samples:
    """Bad samples are skipped. Refusing the report would have the host send them again for ever."""
    rows = [row[:3] for row in samples if isinstance(row, list | tuple) and len(row) >= 3]
    return window.make_samples(*([number_in(row[column]) for row in rows] for column in range(3)))


def _is_guest_use(use: Any, cpus: int) -> bool:
    if not (isinstance(use, list) and len(use) >= 3):
        return False
    return all(0 <= number_in(value) <= most for value, most in zip(use, (cpus, cpus, 1e10), strict=False))
