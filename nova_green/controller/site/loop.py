"""The thread that checks one site.

It waits for nothing but our database, so a slow Nova cannot delay the cooling. Its writes are fenced: they
fail once another controller leads.
"""

import logging
import threading
from collections.abc import Callable

from nova_green.controller.signals import Signal
from nova_green.controller.site.config import SiteConfig
from nova_green.controller.site.control import LOCAL, Decision, SiteControl, State, safe_setting
from nova_green.controller.site.cooling_thread import CoolingThread
from nova_green.controller.site.policy import SitePolicy, Values
from nova_green.controller.site.status import Changes, describe, describe_forecasts
from nova_green.controller.state.clock import MAX_SKIP_S, SteadyClock
from nova_green.controller.state.site_link import SiteLink, SiteLoad, SiteTargets
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.records import Action, Event
from nova_green.core.site.series import Series
from nova_green.core.site.thermal import AC
from nova_green.db import sites
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.db.settings import Conflict
from nova_green.policy.file import Policy

LOG = logging.getLogger(__name__)

START_WAIT_S = 60.0  # for the first answer from each signal and from Nova
STOP_WAIT_S = 2.0
# The cycle's load and the site's targets expire after this many of their intervals, plus one slow run.
MISSED_INTERVALS = 3
SLOW_CYCLE_S, SLOW_CHECK_S = 180.0, 30.0
MAX_UNSAVED_ACTIONS = 100
NO_LEAD = "the database does not confirm that this controller leads"


class SiteLoop:
    """A new one is made each time that this controller becomes the leader."""

    def __init__(
        self,
        config: SiteConfig,
        database: Database,
        token: str,
        policy: Callable[[], Policy | None] | None,
        cycle_s: float,
        clock: Callable[[], float],
    ) -> None:
        self._config, self._database, self._token, self._clock = config, database, token, clock
        self.link = SiteLink(config.name, config.zone, MISSED_INTERVALS * config.check_s + SLOW_CHECK_S)
        self.signals = {name: Signal(name, one, clock) for name, one in config.signals.items()}
        self.forecasts = {
            name: Signal(f"{name} forecast", one, clock) for name, one in config.forecasts.items()
        }
        self._load_expiry_s = MISSED_INTERVALS * cycle_s + SLOW_CYCLE_S
        self._policy = SitePolicy(config, policy, lambda: self.link.waiting, self._series)
        self._control, self._changes = SiteControl(config, self._policy), Changes(config)
        self._cooling: CoolingThread | None = None  # None unless the device is ours to control
        if config.cooling and config.cooling.mode == "act":
            self._cooling = CoolingThread(config.cooling)
        self._steady = SteadyClock(clock, max(MAX_SKIP_S, 2 * config.slot_s))
        self._started_s = self._steady()
        self._restored = False  # what the last leader saved has been read
        self._last_check_unsaved = False
        self._maintenance = False
        self._saved_slot: int | None = None
        self._unsaved: list[Action] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="site", daemon=True)

    def start(self) -> None:
        for signal in (*self.signals.values(), *self.forecasts.values()):
            signal.start(self._stopping)
        if self._cooling:
            self._cooling.start()
        self._thread.start()

    def stop(self, reason: str) -> None:
        """The device is on its safe setting when this returns, if it can be reached."""
        self._stopping.set()
        if self._cooling and self._cooling.stop():
            self._record_stop(reason, self._cooling.problem)
        self._thread.join(STOP_WAIT_S)

    def _record_stop(self, reason: str, problem: str) -> None:
        outcome = f"is left to its watchdog: {problem}" if problem else "is left on its safe setting"
        text = f"site {self._config.name}: {reason}, so cooling {outcome}"
        action = Action(self._clock(), None, Event.SITE_SAFE, text)
        ac_started_s = action.time_s if safe_setting(self._config.cooling) == AC else None

        def record() -> None:
            with log_and_continue("The site"):
                sites.record_stop(self._database, self._config.name, action, ac_started_s)

        # A database that hangs must not keep the program from ending.
        recorder = threading.Thread(target=record, daemon=True)
        recorder.start()
        recorder.join(STOP_WAIT_S)

    def _run(self) -> None:
        check_s = self._config.check_s
        while not self._stopping.is_set():
            with log_and_continue("The site"):
                self.check()
            # Checks fall on multiples of `check_s`, so that the first check of a slot comes as it begins.
            self._stopping.wait(check_s - self._clock() % check_s)

    def check(self) -> None:
        self._follow_clock()
        leads = self._confirm_lead()
        now_s = self._follow_clock()
        # After a write has failed, the lead is not trusted again until a write has succeeded.
        lead_is_trusted = leads and not self._last_check_unsaved
        load, load_problem = self._load(now_s)
        decision = self._decide(now_s, load, self._safe_reasons(load_problem, lead_is_trusted))
        device_problem = self._cooling.problem if self._cooling else ""
        if device_problem:
            # Deferred jobs would add heat that the device may not remove.
            decision = decision._replace(targets=decision.targets._replace(release=0.0))
        self.link.set_targets(now_s, decision.targets)
        self._log_changes(now_s, decision, device_problem)

        # A setting for safety is sent at once. Any other waits for the write, which proves that we lead.
        at_redline = decision.state == State.REDLINE
        is_urgent = at_redline or (decision.state == State.SAFE and lead_is_trusted)
        if self._cooling and is_urgent:
            self._cooling.request(decision.setting)

        saved = leads and self._save(now_s, decision, load)
        self._last_check_unsaved = not saved
        if self._cooling is None or at_redline:
            return
        if not saved or self._cooling.timed_out:
            self._cooling.leave_safe()
        elif not is_urgent and decision.state != State.STARTING:
            self._cooling.request(decision.setting)

    def _follow_clock(self) -> float:
        """The time. Slots follow a step of the clock at once, and durations are moved with it."""
        now_s = self._steady()
        if step_s := self._steady.step_s:
            self._steady.follow(step_s)
            self._control.follow_step(step_s)
            self._started_s += step_s
            for signal in (*self.signals.values(), *self.forecasts.values()):
                signal.follow_step(step_s)
            load, problem = self.link.load
            # The cycle may have dated a load by the new clock already.
            if load and abs(now_s - load.time_s) < abs(now_s + step_s - load.time_s):
                self.link.set_load(load._replace(time_s=load.time_s + step_s), problem)
        return now_s + step_s

    def _confirm_lead(self) -> bool:
        """Asks the database, because the leader's lock is checked only between cycles, which can be long."""
        try:
            self._maintenance = sites.in_maintenance(self._database, self._token)
            if not self._restored:
                self._restore()
        except (Conflict, *DATABASE_ERRORS):
            return False
        return True

    def _restore(self) -> None:
        database, name = self._database, self._config.name
        self._policy.restore(sites.load_memory(database, name), self._clock())
        if self._cooling:
            self._control.inherit_ac(sites.ac_started_s(database, name), self._clock())
        self._restored = True

    def _load(self, now_s: float) -> tuple[SiteLoad | None, str]:
        """The site's load as a cycle last saw it, and why it cannot be trusted, if it cannot."""
        load, problem = self.link.load
        is_recent = load is not None and abs(now_s - load.time_s) <= self._load_expiry_s
        if not problem and not is_recent:
            problem = "the controller has not read the state of the cloud recently"
        return load, problem

    def _safe_reasons(self, load_problem: str, lead_is_trusted: bool) -> list[str]:
        """A timeout of the cooling thread is reported once, and cleared."""
        reasons = []
        if load_problem:
            reasons.append(load_problem)
        if not lead_is_trusted:
            reasons.append(NO_LEAD)
        if self._cooling and self._cooling.timed_out:
            self._cooling.timed_out = False
            reasons.append("a check came too late for the watchdog")
        return reasons

    def _decide(self, now_s: float, load: SiteLoad | None, safe_reasons: list[str]) -> Decision:
        values = {
            name: one.observation(now_s).fresh(now_s, one.expiry_s) for name, one in self.signals.items()
        }
        if self._is_starting(now_s, values):
            why = "the site waits for its first readings"
            targets = SiteTargets(self._config.zone, suspend_reasons=(why,), cooled=False)
            return Decision(State.STARTING, LOCAL, why, (), targets)
        return self._control.check(now_s, values, load, safe_reasons, self._maintenance)

    def _series(self, name: str, now_s: float) -> Series | None:
        """A signal's forecast, or else its own series."""
        sources = (one[name] for one in (self.forecasts, self.signals) if name in one)
        return next(filter(None, (source.series(now_s) for source in sources)), None)

    def _is_starting(self, now_s: float, values: Values) -> bool:
        """Without this wait, each restart would use the safe setting, and run the AC for its minimum time."""
        has_decided = self._control.slot_number is not None
        cycle_has_run = any(self.link.load)
        signals_tried = all(self.signals[name].tried for name in self._config.needed_signals)
        at_redline = (values.get("inlet") or 0.0) >= self._config.guards.redline_c
        if has_decided or (cycle_has_run and signals_tried) or at_redline:
            return False
        return abs(now_s - self._started_s) < START_WAIT_S

    def _log_changes(self, now_s: float, decision: Decision, device_problem: str) -> None:
        """Also keeps them as actions, for the next write that succeeds."""
        for action in self._changes.actions(now_s, decision, device_problem):
            level = logging.INFO if action.action in (Event.COOLING, Event.SITE_NORMAL) else logging.WARNING
            LOG.log(
                level, "%s%s: %s", action.action, " (advice only)" if action.advised else "", action.reason
            )
            self._unsaved = [*self._unsaved, action][-MAX_UNSAVED_ACTIONS:]

    def _save(self, now_s: float, decision: Decision, load: SiteLoad | None) -> bool:
        """Returns whether the database took the write."""
        config, control = self._config, self._control
        status = describe(config, now_s, decision, control.slot, self.signals, load, self._cooling)
        status["forecasts"] = describe_forecasts(self.signals, self.forecasts, now_s)
        is_new_slot = control.slot is not None and control.slot_number != self._saved_slot
        memory = self._policy.to_saved(now_s) if is_new_slot else None
        ac_started_s = control.ac_since_s if self._cooling and self._unsaved else None
        try:
            sites.save(self._database, self._token, config.name, status, memory, ac_started_s, self._unsaved)
        except (Conflict, *DATABASE_ERRORS):
            return False
        self._unsaved, self._saved_slot = [], control.slot_number
        return True
