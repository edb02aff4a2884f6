"""The worker inside nova-compute: it measures, reports, and holds what the host publishes."""

import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

from nova_green import rpc, stats
from nova_green.compute.probe import MAX_BUFFERED_SAMPLES, Loop, Probe
from nova_green.compute.reporting import Report, curve_in, load_curve, save_curve
from nova_green.compute.settings import Settings

LOG = logging.getLogger(__name__)

# Any other reply without a curve, such as one from a controller with a new database, leaves ours in force.
BAD_SENSOR = ("stuck", "no_power", "implausible")


class Sampler:
    """No public method but `report` waits for a meter, a hypervisor or the broker."""

    def __init__(
        self,
        settings: Settings,
        vcpus_used: Callable[[], float],
        send: Report,
        count_guests: Callable[[], int],
    ) -> None:
        self._settings, self._send, self._count_guests = settings, send, count_guests
        self._firmware: dict[str, str] = {}
        self._controller_ahead_s: float | None = None  # of our own clock, at least
        self._curve: stats.Curve | None = None
        self._saved: stats.Curve | None = None
        self._file_stamp: tuple[int, int] | None = None
        self._verdict = ""  # the controller's last word
        self._logged = self._site = ""
        self._unsent: list[rpc.Sample] = []
        self._unsent_scope: str | None = None
        if settings.meters:
            self._adopt_file()
        self.probe = Probe(settings, vcpus_used, self._curve.scope if self._curve else None)
        self._report_loop = Loop("report", self.report, settings.report_interval_s, self._clock)

    def _clock(self) -> float:
        # Each host gets its own phase, so that hosts which started together do not report together.
        return self._settings.meter_setup.clock() + hash(self._settings.host) % 86_400_000 / 1000

    def start(self) -> None:
        self.probe.start()
        self._report_loop.start()

    def stop(self) -> None:
        self.probe.stop()
        self._report_loop.stop()

    @property
    def curve(self) -> stats.Curve | None:
        curve = self._curve
        return curve if curve and self.probe.scope in (None, curve.scope) else None

    def stats(self) -> dict[str, str]:
        published = {stats.STATUS_KEY: self.status()}
        if curve := self.curve:
            published[stats.CURVE_KEY] = stats.format_curve(*curve)
        if load := self.probe.load:
            published[stats.LOAD_KEY] = stats.format_load(load)
        if site := self._site:
            published[stats.SITE_KEY] = site
        return published

    def status(self) -> str:
        probe = self.probe
        meter = f"{probe.meter_name} ({probe.scope})" if probe.meter_name else "none"
        cached = "cached" if self.curve and self._verdict != "ok" else ""
        parts = {
            "meter": probe.meter_loop.problem or meter,
            "curve": ", ".join(filter(None, (cached, self._verdict))) or "none yet",
            "load": probe.load_loop.problem or ("" if probe.load else "none yet"),
            "report": self._report_loop.problem,
        }
        return "; ".join(f"{part}: {text}" for part, text in parts.items() if text)

    def log_status(self) -> None:
        status = self.status()
        if status != self._logged:
            loops = (self.probe.meter_loop, self.probe.load_loop, self._report_loop)
            trouble = self._verdict in BAD_SENSOR or any(loop.problem for loop in loops)
            LOG.log(logging.WARNING if trouble else logging.INFO, "nova-green sampler: %s", status)
            self._logged = status

    def report(self) -> None:
        """Send what has been measured. Samples that do not get through are kept for the next time."""
        if not self._settings.meters:
            self.probe.samples.clear()
            self._call(None, [])
            return
        self._adopt_file()
        scope = self.probe.scope
        if scope != self._unsent_scope:
            self._unsent, self._unsent_scope = [], scope
        with contextlib.suppress(IndexError):
            while self.probe.scope == scope:
                self._unsent.append(self.probe.samples.popleft())
        del self._unsent[:-MAX_BUFFERED_SAMPLES]
        for _ in range(0, len(self._unsent) or 1, rpc.MAX_SAMPLES_PER_CALL):
            batch = self._unsent[: rpc.MAX_SAMPLES_PER_CALL]
            reply = self._call(scope, batch)
            del self._unsent[: len(batch)]
            self._verdict = str(reply.get("status"))[:40]
            curve = curve_in(reply)
            if curve and curve.scope == scope:
                self._curve = curve
            elif self._verdict in BAD_SENSOR or not self.curve:
                self._curve = None
        if self._curve != self._saved:
            save_curve(self._settings.curve_file, self._curve)
            self._saved, self._file_stamp = self._curve, self._stamp()

    def _call(self, scope: str | None, samples: list[rpc.Sample]) -> Mapping[str, Any]:
        reply = self._send(self._settings.host, scope, samples, False, self._state())
        clock_s, rank = reply.get("clock_s"), reply.get("site_rank")
        self._site = f"{time.time():.0f},{rank}" if type(rank) is int else ""
        self._controller_ahead_s = clock_s - self._clock() if isinstance(clock_s, float) else None
        return reply

    def _state(self) -> dict[str, Any]:
        if len(self._firmware) < 2:
            self._firmware = self._settings.firmware()
        ahead_s, probe = self._controller_ahead_s, self.probe
        clock_s = None if ahead_s is None else self._clock() + ahead_s
        try:
            guests = self._count_guests()
        except Exception:
            LOG.debug("The guests cannot be counted", exc_info=True)
            guests = None
        return self._firmware | {
            "clock_s": clock_s,
            "guests": guests,
            "load": probe.load[1] if probe.load and not probe.load_loop.problem else None,
            "power_w": None if probe.meter_loop.problem else probe.power_w,
        }

    def _adopt_file(self) -> None:
        """Take the cached curve at start-up, and again whenever `curve calibrate` has replaced it."""
        stamp = self._stamp()
        if stamp != self._file_stamp:
            self._file_stamp = stamp
            self._saved = load_curve(self._settings.curve_file)
            if self._saved:
                self._curve, self._verdict = self._saved, ""

    def _stamp(self) -> tuple[int, int] | None:
        try:
            found = self._settings.curve_file.stat()
        except OSError:
            return None
        return found.st_ino, found.st_mtime_ns
