"""The worker inside nova-compute: it measures, reports, and holds what the host publishes."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from nova_green import rpc, stats
from nova_green.compute.guest_use import GuestUseMeter
from nova_green.compute.instances import Guest
from nova_green.compute.instances import published as published_guests
from nova_green.compute.probe import MAX_BUFFERED_SAMPLES, Loop, Probe
from nova_green.compute.reporting import Report, SamplerState, curve_in, load_curve, save_curve
from nova_green.compute.settings import Settings
from nova_green.compute.usage import Saved, UsageCounter
from nova_green.compute.usage_file import UsageWriter, load_usage
from nova_green.core.records import BAD_SENSOR, LOAD_FROM_PROC
from nova_green.core.units import DAY_S

LOG = logging.getLogger(__name__)


class Sampler:
    """No public method but `report` waits for a meter, a hypervisor or the broker."""

    def __init__(
        self,
        settings: Settings,
        vcpus_used: Callable[[], float],
        send: Report,
        count_guests: Callable[[], int],
        list_guests: Callable[[], Sequence[Guest]] = tuple,
        nova_version: int | None = None,
    ) -> None:
        self._list_guests, self._nova_version = list_guests, nova_version
        self._usage = UsageCounter(settings.usage_interval_s, settings.unix_clock())
        self._usage_lock = threading.Lock()  # the writer must see each count in exactly one place
        if saved := load_usage(settings.usage_file):
            self._usage.restore(saved)
        self._carbon_g_per_kwh: float | None = None
        self._unmovable: list[str] | None = None
        self._never_sleeps = False
        self._guest_use = GuestUseMeter(settings.usage_interval_s)
        self._settings, self._send, self._count_guests = settings, send, count_guests
        self._firmware: dict[str, str] = {}
        self._controller_ahead_s: float | None = None  # the least by which its clock is ahead of ours
        self._curve: stats.Curve | None = None
        self._saved: stats.Curve | None = None
        self._file_stamp: tuple[int, int] | None = None
        self._curve_status = ""  # as the controller last gave it
        self._logged = self._site = ""
        self._unsent: list[rpc.Sample] = []
        self._unsent_scope: str | None = None
        if settings.meters:
            self._adopt_file()
        self.probe = Probe(settings, vcpus_used, self._curve.scope if self._curve else None)
        self._writer = UsageWriter(settings.usage_file, self._saved_usage, self.probe.measured)
        self.note_guests()
        self._report_loop = Loop("report", self.report, settings.report_interval_s, self._clock)

    def _clock(self) -> float:
        # Each host gets its own phase, so that hosts which started together do not report together.
        phase_ms = hash(self._settings.host) % int(1000 * DAY_S)
        return self._settings.meter_setup.clock() + phase_ms / 1000

    def start(self) -> None:
        self.probe.tally.take()  # while Nova was starting, it had not yet counted its servers
        self.probe.start()
        self._report_loop.start()
        self._writer.start()

    def stop(self) -> None:
        self.probe.stop()
        self._report_loop.stop()
        self._writer.stop()

    def note_guests(self) -> None:
        """Call it when a server comes or goes, so that each is counted for just the time that it was here."""
        self.probe.tally.set_guests(self._list_guests)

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
        unmovable = self._unmovable
        if self._never_sleeps or unmovable is not None:
            published[stats.SLEEP_KEY] = stats.NEVER_SLEEPS if self._never_sleeps else stats.DRAINED
        # The controller learns of a new server only at its next listing, but its flavor tells at once.
        guests = self._list_guests()
        if guests := [one for one in guests if unmovable is None or one.uuid in unmovable or one.is_tied]:
            published[stats.GUESTS_KEY] = published_guests(guests)
        if site := self._site:
            published[stats.SITE_KEY] = site
        return published

    def status(self) -> str:
        probe = self.probe
        meter = f"{probe.meter_name} ({probe.scope})" if probe.meter_name else "none"
        cached = "cached" if self.curve and self._curve_status != "ok" else ""
        libvirt_problem = self._settings.counters.libvirt_problem
        fallback = libvirt_problem and f"{LOAD_FROM_PROC} ({libvirt_problem})"
        parts = {
            "meter": probe.meter_loop.problem or meter,
            "curve": ", ".join(filter(None, (cached, self._curve_status))) or "none yet",
            "load": probe.load_loop.problem or fallback or ("" if probe.load else "none yet"),
            "report": self._report_loop.problem,
            "usage": self._writer.problem,
        }
        return "; ".join(f"{part}: {text}" for part, text in parts.items() if text)

    def log_status(self) -> None:
        status = self.status()
        if status != self._logged:
            loops = (self.probe.meter_loop, self.probe.load_loop, self._report_loop)
            problems = (self._settings.counters.libvirt_problem, *(loop.problem for loop in loops))
            trouble = self._curve_status in BAD_SENSOR or any(problems) or self._writer.problem
            LOG.log(logging.WARNING if trouble else logging.INFO, "nova-green sampler: %s", status)
            self._logged = status

    def report(self) -> None:
        """Send what has been measured. Samples that do not get through are kept for the next time."""
        cpu_s = self._guest_cpu_s()
        self._guest_use.add(self._settings.meter_setup.clock(), cpu_s)
        try:
            if self._settings.meters:
                self._report_samples()
            else:
                self.probe.samples.clear()
                self._call(None, [])
        finally:
            # After the reply, which has the carbon intensity.
            self._count_usage(cpu_s)

    def _guest_cpu_s(self) -> Mapping[str, float]:
        try:
            return self._settings.guest_cpu_s()
        except Exception:
            LOG.debug("The guests' CPU time cannot be read", exc_info=True)
            return {}

    def _count_usage(self, cpu_s: Mapping[str, float]) -> None:
        self.note_guests()
        now_s, guests = self._settings.unix_clock(), self._list_guests()
        with self._usage_lock:
            days = self.probe.tally.take()
            self._usage.add_periods(now_s, days, self._idle_w(), guests, cpu_s, self._carbon_g_per_kwh)
        # A new batch is saved before it is sent, so that it keeps its id through a restart.
        self._writer.write()

    def _saved_usage(self) -> Saved:
        with self._usage_lock:
            return self._usage.saved(self.probe.tally.peek(), self._idle_w(), self._carbon_g_per_kwh)

    def _idle_w(self) -> float | None:
        curve = self.curve
        return curve.power_w[0] if curve else None

    def _report_samples(self) -> None:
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
            self._curve_status = str(reply.get("status"))[:40]
            curve = curve_in(reply)
            if curve and curve.scope == scope:
                self._curve = curve
            # Any other reply without a curve, as from a controller with a new database, leaves ours in force.
            elif self._curve_status in BAD_SENSOR or not self.curve:
                self._curve = None
        if self._curve != self._saved:
            save_curve(self._settings.curve_file, self._curve)
            self._saved, self._file_stamp = self._curve, self._stamp()

    def _call(self, scope: str | None, samples: list[rpc.Sample]) -> rpc.ReportReply:
        reply = self._send(self._settings.host, scope, samples, False, self._state())
        clock_s, rank = reply.get("clock_s"), reply.get("site_rank")
        self._site = f"{time.time():.0f},{rank}" if type(rank) is int else ""
        self._controller_ahead_s = clock_s - self._clock() if isinstance(clock_s, float) else None
        carbon = reply.get("carbon_g_per_kwh")
        self._carbon_g_per_kwh = carbon if isinstance(carbon, float) and 0 <= carbon < 1e4 else None
        unmovable = reply.get("anchors")
        self._unmovable = unmovable if isinstance(unmovable, list) else None
        self._never_sleeps = reply.get("never_sleeps") is True
        self._guest_use.unsent = {}
        with self._usage_lock:
            self._usage.acknowledge(reply.get("usage_id"))
        return reply

    def _state(self) -> rpc.ReportState:
        if not self._firmware.keys() >= {"uuid", "serial"}:
            self._firmware = self._settings.firmware()
        ahead_s, probe = self._controller_ahead_s, self.probe
        clock_s = None if ahead_s is None else self._clock() + ahead_s
        try:
            guests = self._count_guests()
        except Exception:
            LOG.debug("The guests cannot be counted", exc_info=True)
            guests = None
        state: SamplerState = {
            "clock_s": clock_s,
            "guests": guests,
            "load": probe.load.share if probe.load and not probe.load_loop.problem else None,
            "power_w": None if probe.meter_loop.problem else probe.power_w,
            "nova_version": self._nova_version,
            "usage": self._usage.batch,
        }
        if self._guest_use.unsent:
            state["guest_use"] = self._guest_use.unsent
        counters = self._settings.counters
        if counters.libvirt_problem:
            state["libvirt_problem"] = counters.libvirt_problem
        if counters.cpus:
            state["cpus"] = counters.cpus
        if "uuid" in self._firmware:
            state["uuid"] = self._firmware["uuid"]
        if "serial" in self._firmware:
            state["serial"] = self._firmware["serial"]
        if "model" in self._firmware:
            state["model"] = self._firmware["model"]
        return state

    def _adopt_file(self) -> None:
        """Take the cached curve at start-up, and again whenever `curve calibrate` has replaced it."""
        stamp = self._stamp()
        if stamp != self._file_stamp:
            self._file_stamp = stamp
            self._saved = load_curve(self._settings.curve_file)
            if self._saved:
                self._curve, self._curve_status = self._saved, ""

    def _stamp(self) -> tuple[int, int] | None:
        try:
            found = self._settings.curve_file.stat()
        except OSError:
            return None
        return found.st_ino, found.st_mtime_ns
