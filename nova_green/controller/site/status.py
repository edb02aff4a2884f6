"""What the site loop leaves in the database: its status for the API, and its actions."""

from collections.abc import Mapping
from typing import Any

from nova_green.controller.site.config import SiteConfig
from nova_green.controller.site.control import Decision, State, setting_name
from nova_green.controller.site.cooling_thread import CoolingThread
from nova_green.controller.site.policy import Slot
from nova_green.controller.site.signals import Signal
from nova_green.controller.state.site_link import SiteLoad
from nova_green.core.records import Action, Event


def describe(
    config: SiteConfig,
    now_s: float,
    decision: Decision,
    slot: Slot | None,
    signals: Mapping[str, Signal],
    census: SiteLoad | None,
    cooler: CoolingThread | None,
) -> dict[str, Any]:
    directive, confirmed = decision.directive, cooler.confirmed if cooler else None
    decided = decision.state != State.STARTING
    return {
        "time_s": now_s,
        "check_s": config.check_s,
        "zone": config.zone,
        "objective": config.objective,
        "policy": config.policy,
        "state": decision.state,
        "why": decision.why,
        "doubts": decision.doubts,
        "signals": {
            name: signal.latest._asdict() | {"unit": signal.config.unit, "expiry_s": signal.expiry_s}
            for name, signal in signals.items()
        },
        "cloud": census
        and {"busy": round(census.busy, 3), "awake": round(census.awake, 3), "it_w": round(census.it_w)},
        "supply": directive.supply and directive.supply._asdict(),
        "targets": slot
        and {
            "by": slot.policy,
            "capacity": round(directive.capacity, 3),
            "release": round(directive.release, 3),
            "thermal_shutdown": bool(directive.overheated),
        },
        "cooling": config.cooling
        and {
            "mode": config.cooling.mode,
            "setting": setting_name(decision.setting) if decided else None,
            "confirmed": None if confirmed is None else setting_name(confirmed),
            "problem": (cooler and cooler.problem) or None,
            "safe": config.cooling.safe,
            "limit_c": config.limit_c,
            "error_c": config.error_c,
            "redline_c": config.guards.redline_c,
        },
    }


class Changes:
    """Turns a run of decisions into actions. What stays the same is recorded once."""

    def __init__(self, config: SiteConfig) -> None:
        self._config = config
        self._state, self._problem = State.STARTING, ""
        self._setting: float | None = None

    def actions(self, now_s: float, decision: Decision, problem: str) -> list[Action]:
        """`problem` is the cooling device's."""
        cooling, found = self._config.cooling, []

        def note(event: Event, text: str, advised: bool = False) -> None:
            found.append(Action(now_s, None, event, f"site {self._config.name}: {text}", advised))

        if decision.state == State.STARTING:
            return []
        if decision.state != self._state:
            event = {State.SAFE: Event.SITE_SAFE, State.REDLINE: Event.REDLINE}.get(decision.state)
            note(event or Event.SITE_NORMAL, decision.why)
        if cooling and decision.setting != self._setting:
            note(Event.COOLING, f"{setting_name(decision.setting)}: {decision.why}", cooling.mode != "act")
        if problem and not self._problem:
            note(Event.COOLING_FAILURE, problem)
        self._state, self._setting, self._problem = decision.state, decision.setting, problem
        return found
