"""The `report_samples` call: check a host's report, store it, refit when due, and answer with the curve."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import oslo_messaging

from nova_green import rpc
from nova_green.controller.site.ranks import SiteRanks
from nova_green.core.power import MAX_POWER_W, SCOPES, WALL
from nova_green.core.records import HostReport
from nova_green.curves import window
from nova_green.curves.fit import fit_curve
from nova_green.curves.sensor import Samples, Status
from nova_green.db.curves import HostCurve, load_curve, load_window, save_curve
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.db.facts import REPORTS

LOG = logging.getLogger(__name__)

MAX_PENDING_SAMPLES = 200
MAX_CPUS = 2**20
WRITE_ATTEMPTS = 10
MAX_TEXT = 255


class ReportEndpoint:
    target = oslo_messaging.Target(version=rpc.VERSION)

    def __init__(
        self,
        database: Database,
        refit_interval_s: float,
        clock: Callable[[], float] = time.time,
        cell: str = "",
    ) -> None:
        self._database = database
        self._refit_interval_s = refit_interval_s
        self._clock = clock
        self._cell = cell
        self._ranks = SiteRanks(database, clock)

    # The host is told, and keeps its samples. A traceback for each report would drown the log.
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
    ) -> dict[str, Any]:
        _check_report(host, scope, cpus, samples)
        if isinstance(state, dict):
            self._store_state(host, scope, state)
        new = _parse_samples(samples)
        if scope is None:
            new["power_w"] = 0  # watts that cover who knows what are of no use
        for _ in range(WRITE_ATTEMPTS):
            if curve := self._record(host, scope, cpus, new, calibration is True):
                reply: dict[str, Any] = {
                    "status": str(curve.status),
                    "scope": curve.scope,
                    "power_w": curve.power_w,
                }
                if state and (rank := self._ranks.of(host)) is not None:
                    reply["site_rank"] = rank
                return reply | {"clock_s": float(self._clock())} if state else reply
        raise TimeoutError(f"too many simultaneous reports from {host}")

    def _store_state(self, host: str, scope: str | None, state: dict[str, Any]) -> None:
        now_s, counted_s = self._clock(), _number(state.get("clock_s"))
        guests, load, power_w = state.get("guests"), _number(state.get("load")), _number(state.get("power_w"))
        # An undated count may have waited for any length of time, so it proves nothing.
        dated = not math.isnan(counted_s)
        report = HostReport(
            time_s=min(counted_s, now_s) if dated else now_s,
            cell=self._cell,
            uuid=_text(state.get("uuid")),
            serial=_text(state.get("serial")),
            guests=guests if dated and type(guests) is int and guests >= 0 else None,
            load=load if 0 <= load <= 1 else None,
            power_w=power_w if scope and 0 < power_w <= MAX_POWER_W else None,
            scope=scope,
        )
        stored = REPORTS.load(self._database, [host]).get(host)
        # A delayed report must not replace a later one, unless that was stored before our clock was set back.
        if not (stored and report.time_s < stored.time_s <= now_s):
            REPORTS.save(self._database, {host: report})

    def _record(
        self, host: str, scope: str | None, cpus: int, new: Samples, calibration: bool
    ) -> HostCurve | None:
        """The stored result, or None if another thread or controller wrote first."""
        stored = load_curve(self._database, host)
        # A meter that is away for a while has no scope, and is no reason to forget its curve.
        scope = scope or (stored.scope if stored else None)
        if stored and (stored.scope, stored.cpus) == (scope, cpus):
            curve = stored
        else:
            curve = HostCurve(host, stored.revision if stored else 0, scope, cpus, Status.TOO_FEW_SAMPLES)

        pending = np.frombuffer(curve.pending, window.SAMPLE)
        new = window.unseen(pending, new)
        now_s = self._clock()
        if not (calibration or self._is_due(curve, len(pending) + len(new), now_s)):
            curve = replace(curve, pending=curve.pending + new.tobytes())
            return curve if save_curve(self._database, curve) else None

        known = np.frombuffer(load_window(self._database, host) if curve is stored else b"", window.SAMPLE)
        known = window.extend(window.extend(known, pending), new, calibration)
        fit = fit_curve(known, scope or WALL)
        curve = replace(
            curve, status=fit.status, power_w=fit.power_w, samples=len(known), fitted_at_s=now_s, pending=b""
        )
        if not save_curve(self._database, curve, known.tobytes()):
            return None
        if not stored or stored.status != curve.status:
            LOG.info("The curve of %s is now %s, from %d samples", host, curve.status, fit.samples)
        return curve

    def _is_due(self, curve: HostCurve, waiting: int, now_s: float) -> bool:
        return (
            curve.status == Status.TOO_FEW_SAMPLES
            or waiting >= min(curve.samples, MAX_PENDING_SAMPLES)
            # Our own clock may have been set back.
            or abs(now_s - curve.fitted_at_s) >= self._refit_interval_s
        )


def _check_report(host: Any, scope: Any, cpus: Any, samples: Any) -> None:
    # oslo.db talks to MariaDB in three-byte UTF-8.
    if not (isinstance(host, str) and 0 < len(host) <= 255 and host.isprintable() and max(host) <= "\uffff"):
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
    return window.make_samples(*([_number(row[column]) for row in rows] for column in range(3)))


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and 0 < len(value) <= MAX_TEXT and value.isprintable() else None


def _number(value: object) -> float:
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300
    return float(value) if is_number else math.nan  # type: ignore[arg-type]
