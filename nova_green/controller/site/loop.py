"""The site's thread. It waits on nothing but our database, and it is fenced like every other actor."""

import logging
import threading
from collections.abc import Callable

from nova_green.controller.site.config import SiteConfig
from nova_green.controller.site.control import LOCAL, Decision, SiteControl, State
from nova_green.controller.site.cooling_thread import CoolingThread
from nova_green.controller.site.policy import SitePolicy
from nova_green.controller.site.signals import Signal
from nova_green.controller.site.status import Changes, describe
from nova_green.controller.state.site_link import SiteLink, SiteLoad, SiteTargets
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.records import Action, Event
from nova_green.db import sites
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.db.settings import Conflict
from nova_green.policy.file import Policy

LOG = logging.getLogger(__name__)

START_WAIT_S = 60.0  # for the first word from each signal and from Nova
STOP_WAIT_S = 2.0
MISSED_TURNS = 3
SLOW_CYCLE_S, SLOW_CHECK_S = 180.0, 30.0
MAX_UNSAVED_ACTIONS = 100
NO_LEAD = "the database does not confirm that this controller leads"


class SiteLoop:
    """Lives as long as one spell of leadership."""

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
        self.link = SiteLink(config.name, config.zone, MISSED_TURNS * config.check_s + SLOW_CHECK_S)
        self.signals = {name: Signal(name, one, clock) for name, one in config.signals.items()}
        self._census_expiry_s = MISSED_TURNS * cycle_s + SLOW_CYCLE_S
        self._slots = SitePolicy(config, policy, lambda: self.link.waiting)
        self._pilot, self._changes = SiteControl(config, self._slots), Changes(config)
        acting = config.cooling if config.cooling and config.cooling.mode == "act" else None
        self._cooler = CoolingThread(acting) if acting else None
        self._started_s = clock()
        self._restored = self._unrecorded = self._maintenance = False
        self._saved_slot: int | None = None
        self._unsaved: list[Action] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="site", daemon=True)

    def start(self) -> None:
        for signal in self.signals.values():
            signal.start(self._stopping)
        if self._cooler:
            self._cooler.start()
        self._thread.start()

    def stop(self, reason: str) -> None:
        """The device is on its safe setting when this returns, if it can be reached."""
        self._stopping.set()
        if self._cooler and self._cooler.stop():
            problem = self._cooler.problem
            outcome = f"is left to its watchdog: {problem}" if problem else "is left on its safe setting"
            text = f"site {self._config.name}: {reason}, so cooling {outcome}"
            action = Action(self._clock(), None, Event.SITE_SAFE, text)
            # A database that hangs must not keep the program from ending.
            on_ac = self._config.cooling and self._config.cooling.safe == "ac"
            arguments = (self._database, self._config.name, action, action.time_s if on_ac else None)
            recorder = threading.Thread(
                target=log_and_continue("The site")(sites.leave), args=arguments, daemon=True
            )
            recorder.start()
            recorder.join(STOP_WAIT_S)
        self._thread.join(STOP_WAIT_S)

    def _run(self) -> None:
        check_s = self._config.check_s
        while not self._stopping.is_set():
            with log_and_continue("The site"):
                self.check()
            # On the clock's own grid, so that a slot's first check comes as it begins.
            self._stopping.wait(check_s - self._clock() % check_s)

    def check(self) -> None:
        leads = self._confirm_lead()
        now_s = self._clock()
        census, doubt = self._cloud(now_s)
        # A write that failed is doubted until one has succeeded.
        trusted = leads and not self._unrecorded
        doubts = [doubt, NO_LEAD * (not trusted)]
        if self._cooler and self._cooler.lapsed:
            self._cooler.lapsed = False
            doubts.append("a check came too late for the watchdog")
        decision = self._decide(now_s, census, [text for text in doubts if text])
        problem = self._cooler.problem if self._cooler else ""
        if problem:
            decision = decision._replace(directive=decision.directive._replace(release=0.0))
        self.link.direct(now_s, decision.directive)
        for action in self._changes.actions(now_s, decision, problem):
            level = logging.INFO if action.action in (Event.COOLING, Event.SITE_NORMAL) else logging.WARNING
            LOG.log(level, "%s%s: %s", action.action, " (advice only)" * action.advised, action.reason)
            self._unsaved = [*self._unsaved, action][-MAX_UNSAVED_ACTIONS:]

        # Safety does not wait for the record. Anything else does, which also fences it.
        if self._cooler and (decision.state == State.REDLINE or (decision.state == State.SAFE and trusted)):
            self._cooler.order(decision.setting)
        self._unrecorded = not (leads and self._record(now_s, decision, census))
        if self._cooler and decision.state != State.REDLINE:
            if self._unrecorded or self._cooler.lapsed:
                self._cooler.let_go()
            elif decision.state == State.NORMAL or (decision.state == State.SAFE and not trusted):
                self._cooler.order(decision.setting)

    def _confirm_lead(self) -> bool:
        """The lock is looked at only between cycles, and Nova can make those long."""
        try:
            self._maintenance = sites.in_maintenance(self._database, self._token)
            if not self._restored:
                self._slots.restore(sites.load_memory(self._database, self._config.name), self._clock())
                if self._cooler:
                    self._pilot.inherit_ac(
                        sites.ac_started_s(self._database, self._config.name), self._clock()
                    )
                self._restored = True
        except (Conflict, *DATABASE_ERRORS):
            return False
        return True

    def _cloud(self, now_s: float) -> tuple[SiteLoad | None, str]:
        census, doubt = self.link.cloud
        if not doubt and not (census and abs(now_s - census.time_s) <= self._census_expiry_s):
            doubt = "no cycle has seen the cloud lately"
        return census, doubt

    def _decide(self, now_s: float, census: SiteLoad | None, doubts: list[str]) -> Decision:
        values = {name: one.latest.fresh(now_s, one.expiry_s) for name, one in self.signals.items()}
        heard = any(self.link.cloud) and all(self.signals[n].tried for n in self._config.needed_signals)
        hot = (values.get("inlet") or 0.0) >= self._config.guards.redline_c
        # Otherwise each restart would start the AC, for its minimum time.
        if self._pilot.number is None and not (heard or hot) and abs(now_s - self._started_s) < START_WAIT_S:
            why = "the site waits for its first readings"
            directive = SiteTargets(self._config.zone, doubts=(why,), cooled=False)
            return Decision(State.STARTING, LOCAL, why, (), directive)
        return self._pilot.check(now_s, values, census, doubts, self._maintenance)

    def _record(self, now_s: float, decision: Decision, census: SiteLoad | None) -> bool:
        config, pilot = self._config, self._pilot
        status = describe(config, now_s, decision, pilot.slot, self.signals, census, self._cooler)
        memory = self._slots.to_saved(now_s) if pilot.slot and pilot.number != self._saved_slot else None
        ac_s = pilot.ac_since_s if self._cooler and self._unsaved else None
        try:
            sites.save(self._database, self._token, config.name, status, memory, ac_s, self._unsaved)
        except (Conflict, *DATABASE_ERRORS):
            return False
        self._unsaved, self._saved_slot = [], pilot.number
        return True
