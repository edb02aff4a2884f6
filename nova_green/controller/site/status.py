"""What the site loop leaves in the database: its status for the API, and its actions."""

from collections.abc import Mapping
from typing import Any

from nova_green.controller.signals import Signal
from nova_green.controller.site.config import SiteConfig
from nova_green.controller.site.control import Decision, State, setting_name
from nova_green.controller.site.cooling_thread import CoolingThread
from nova_green.controller.site.policy import Slot
from nova_green.controller.site.signal_config import FORECAST_SIGNALS
from nova_green.controller.state.site_link import SiteLoad, SiteTargets
from nova_green.core.records import Action, Event
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.units import DAY_S, HOUR_S

MAX_SHOWN_S = 366 * DAY_S  # a tariff may hold until the year 9999
_STATE_EVENTS = {State.NORMAL: Event.SITE_NORMAL, State.SAFE: Event.SITE_SAFE, State.REDLINE: Event.REDLINE}


def describe(
    config: SiteConfig,
    now_s: float,
    decision: Decision,
    slot: Slot | None,
    signals: Mapping[str, Signal],
    load: SiteLoad | None,
    cooling_thread: CoolingThread | None,
) -> dict[str, Any]:
    """The status as it is stored. The API shows the same keys."""
    supply = decision.targets.supply
    return {
        "time_s": now_s,
        "check_s": config.check_s,
        "zone": config.zone,
        "objective": config.objective,
        "policy": config.policy,
        "state": decision.state,
        "why": decision.why,
        "doubts": decision.problems,
        "signals": {
            name: signal.observation(now_s)._asdict()
            | {"unit": signal.config.unit, "expiry_s": signal.expiry_s}
            for name, signal in signals.items()
        },
        "cloud": _describe_load(load) if load else None,
        "supply": supply._asdict() if supply else None,
        "targets": _describe_targets(slot, decision.targets) if slot else None,
        "cooling": _describe_cooling(config, decision, cooling_thread),
        "outlook": _describe_outlook(config, slot) if slot and decision.state == State.NORMAL else None,
    }


def describe_forecasts(
    signals: Mapping[str, Signal], forecasts: Mapping[str, Signal], now_s: float
) -> dict[str, Any]:
    """How far each forecast reaches, or why there is none."""
    with_series = {
        name: one for name, one in signals.items() if one.series(now_s) and name in FORECAST_SIGNALS
    }
    described = {}
    for name, signal in (with_series | dict(forecasts)).items():
        series, problem = signal.series(now_s), signal.latest.problem
        until_s = min(float(series.end_s.max(initial=0.0)), now_s + MAX_SHOWN_S) if series else 0.0
        if until_s <= now_s and signal.tried and not problem:
            problem = "it is stale, or its source gives no values for the future"
        described[name] = {"until_s": until_s if until_s > now_s else None, "problem": problem or None}
    return described


def _describe_outlook(config: SiteConfig, slot: Slot) -> dict[str, Any] | None:
    """For the API, which tells users when their jobs are expected to start."""
    times = {"time_s": slot.time_s, "hour_s": HOUR_S * config.slot_s / SLOT_S, "forecasts": slot.forecasts}
    return slot.outlook._asdict() | times if slot.outlook else None


def _describe_load(load: SiteLoad) -> dict[str, Any]:
    return {"busy": round(load.busy, 3), "awake": round(load.awake, 3), "it_w": round(load.it_w)}


def _describe_targets(slot: Slot, targets: SiteTargets) -> dict[str, Any]:
    return {
        "by": slot.policy,
        "capacity": round(targets.capacity, 3),
        "release": round(targets.release, 3),
        "thermal_shutdown": bool(targets.overheated),
    }


def _describe_cooling(
    config: SiteConfig, decision: Decision, thread: CoolingThread | None
) -> dict[str, Any] | None:
    if config.cooling is None:
        return None
    confirmed, problem = (thread.confirmed, thread.problem) if thread else (None, "")
    return {
        "mode": config.cooling.mode,
        "setting": None if decision.state == State.STARTING else setting_name(decision.setting),
        "confirmed": None if confirmed is None else setting_name(confirmed),
        "problem": problem or None,
        "safe": config.cooling.safe,
        "limit_c": config.limit_c,
        "error_c": config.error_c,
        "redline_c": config.guards.redline_c,
    }


class Changes:
    """Compares each decision with the one before, and makes an action of each change."""

    def __init__(self, config: SiteConfig) -> None:
        self._config = config
        self._state, self._problem = State.STARTING, ""
        self._setting: float | None = None

    def actions(self, now_s: float, decision: Decision, problem: str) -> list[Action]:
        """`problem` is the fault of the cooling device, if it has one."""
        cooling, found = self._config.cooling, []

        def note(event: Event, text: str, advised: bool = False) -> None:
            found.append(Action(now_s, None, event, f"site {self._config.name}: {text}", advised))

        if decision.state == State.STARTING:
            return []
        if decision.state != self._state:
            note(_STATE_EVENTS[decision.state], decision.why)
        if cooling and decision.setting != self._setting:
            note(Event.COOLING, f"{setting_name(decision.setting)}: {decision.why}", cooling.mode != "act")
        if problem and not self._problem:
            note(Event.COOLING_FAILURE, problem)
        self._state, self._setting, self._problem = decision.state, decision.setting, problem
        return found
