"""The site file. See docs/admin/site.md."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from nova_green.controller.site.signals import QUANTITIES, SignalConfig, conversion
from nova_green.core.site.guards import Guards
from nova_green.core.site.solar_rule import SOLAR_RULE
from nova_green.core.site.thermal import SLOT_S, Room
from nova_green.core.units import DAY_S
from nova_green.drivers import loader
from nova_green.drivers.cooling import Cooling, CoolingError
from nova_green.drivers.signals import SignalError
from nova_green.formats import toml, validate
from nova_green.policy.file import LEARNED, policy_path
from nova_green.thermal import file

VERSION = 1
MAX_SITES = 64
SITE_KEYS = ("zone", "objective", "policy", "time_zone", "slot_s", "check_s")
TARIFF_SIGNALS = {"energy": None, "carbon": "carbon", "cost": "price"}
CHECKS_PER_WATCHDOG = 4
MAX_INLET_EXPIRY_S = 900.0
MAX_ERROR_C = 3.0
# The other constants can be assumed: they follow from these, or do not bear on the temperature.
MUST_BE_FITTED = ("fan_rate_per_pct", "heat_c_per_w", "ac_offset_c")
THERMAL = (*MUST_BE_FITTED, "ac_inlet_gain", "ac_outside_gain", "ac_heat_c_per_w")
REDLINE_ABOVE_C = Guards().redline_c - Room().limit_c


@dataclass(frozen=True)
class CoolingConfig:
    driver: Cooling
    mode: str
    safe: str  # ac or local
    watchdog_s: float


@dataclass(frozen=True)
class SiteConfig:
    name: str
    zone: str | None  # None for every host
    objective: str
    policy: str  # as written
    policy_file: Path | None  # None for the rule
    time_zone: ZoneInfo
    slot_s: float
    check_s: float
    signals: Mapping[str, SignalConfig]
    cooling: CoolingConfig | None
    constants: Mapping[str, float]  # of the room, where any are known
    limit_c: float
    error_c: float | None  # None unless it is calibrated
    guards: Guards
    thermal_shutdown: bool
    cool_down_s: float

    @property
    def tariff_signal(self) -> str | None:
        return TARIFF_SIGNALS[self.objective]

    @property
    def needed_signals(self) -> list[str]:
        """A tariff that is not the objective's is only shown."""
        unused = set(TARIFF_SIGNALS.values()) - {self.tariff_signal}
        return [name for name in self.signals if name not in unused]


def load_sites(path: Path) -> list[SiteConfig]:
    """No device is contacted."""
    return toml.read_toml(path, VERSION, lambda document: _build(document, path.absolute().parent))


def why_not_calibrated(content: file.RoomFile) -> str:
    if content.error_c is None:
        return "the room needs a file from `nova-green site calibrate`"
    if lacking := [key for key in MUST_BE_FITTED if key not in content.fitted]:
        return f"the log did not determine {', '.join(lacking)}"
    if content.error_c > MAX_ERROR_C:
        return f"the calibration's error of {content.error_c:g} C is above {MAX_ERROR_C:g} C"
    return ""


def _build(document: dict[str, Any], folder: Path) -> list[SiteConfig]:
    validate.check_keys(document, ("version", "sites"))
    tables, sites = validate.subtable(document, "sites"), []
    if not 0 < len(tables) <= MAX_SITES:
        raise ValueError(f"it has {len(tables)} [sites.NAME] tables, but must have 1 to {MAX_SITES}")
    for name in tables:
        if not re.fullmatch(r"\w[\w-]{0,39}", name, re.ASCII):
            raise ValueError("a site's name has up to 40 letters, digits, hyphens and underscores")
        with validate.place(f"site {name}"):
            sites.append(site := _site(name, validate.subtable(tables, name), folder))
            if len(tables) > 1 and site.zone in (None, *(other.zone for other in sites[:-1])):
                raise ValueError("where there are several sites, each needs a zone of its own")
            if name.lower() in (other.name.lower() for other in sites[:-1]):
                raise ValueError("another site has this name, in other letter case")
    return sites


def _site(name: str, table: dict[str, Any], folder: Path) -> SiteConfig:
    validate.check_keys(table, (*SITE_KEYS, "signals", "cooling", "room", "guards"))
    slot_s = validate.number("slot_s", table.get("slot_s", SLOT_S), 0.05, SLOT_S)
    check_s = validate.number("check_s", table.get("check_s", min(10.0, slot_s / 4)), 0.01, slot_s / 2)
    signals = {}
    with validate.place("signals"):
        validate.check_keys(listed := validate.subtable(table, "signals"), QUANTITIES)
    for key in listed:
        with validate.place(f"signals.{key}"):
            usual_s = check_s if key in ("inlet", "it_power") else slot_s
            signals[key] = _signal(key, validate.subtable(listed, key), usual_s, folder)
    if "inlet" in signals:
        # A setting is safe for one slot from a true reading. Cooling left off for longer overheats the room.
        signals["inlet"] = replace(signals["inlet"], failing_expiry_s=slot_s)
    with validate.place("room"):
        constants, calibration = _room(validate.subtable(table, "room"), folder)
    limit_c = constants.get("limit_c", Room().limit_c)
    with validate.place("guards"):
        guards, thermal_shutdown, cool_down_s = _guards(validate.subtable(table, "guards"), limit_c, folder)
        if thermal_shutdown and "inlet" not in signals:
            raise ValueError("thermal_shutdown needs the inlet signal")
    cooling = None
    if "cooling" in table:
        with validate.place("cooling"):
            cooling = _cooling(validate.subtable(table, "cooling"), check_s, folder)
            if not signals.keys() >= {"inlet", "outside"}:
                raise ValueError("it needs the inlet and outside signals")
            if cooling.mode == "act" and (obstacle := why_not_calibrated(calibration)):
                raise ValueError(f"mode act needs a calibrated site: {obstacle}")
    objective = validate.choice("objective", table.get("objective", "energy"), TARIFF_SIGNALS)
    if TARIFF_SIGNALS[objective] not in (None, *signals):
        raise ValueError(f"objective {objective} needs the {TARIFF_SIGNALS[objective]} signal")
    policy = validate.convert("policy", table.get("policy", LEARNED), str, folder)
    return SiteConfig(
        name=name,
        zone=validate.convert("zone", table["zone"], str, folder) if "zone" in table else None,
        objective=objective,
        policy=policy,
        policy_file=None if policy == SOLAR_RULE else folder / policy_path(policy, "site"),
        time_zone=_time_zone(table.get("time_zone")),
        slot_s=slot_s,
        check_s=check_s,
        signals=signals,
        cooling=cooling,
        constants=constants,
        limit_c=limit_c,
        error_c=calibration.error_c,
        guards=guards,
        thermal_shutdown=thermal_shutdown,
        cool_down_s=cool_down_s,
    )


def _time_zone(name: Any) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, OSError, TypeError, ValueError):
        # With no default: a policy expects the sun at noon.
        raise ValueError('time_zone must be the site\'s own, such as "America/New_York"') from None


def _driver(namespace: str, table: dict[str, Any], ours: Collection[str], folder: Path, failure: type) -> Any:
    drivers = loader.installed(namespace)
    name = validate.choice("driver", table.get("driver"), drivers)
    validate.check_keys(table, {*ours, *loader.driver_keys(drivers[name])})
    return loader.build_driver(name, drivers[name], table, folder, failure)


def _signal(name: str, table: dict[str, Any], usual_s: float, folder: Path) -> SignalConfig:
    ours = ("unit", "expiry_s", "interval_s", "min", "max", "stuck_after_s")
    source = _driver("nova_green.signals", table, ours, folder, SignalError)
    unit, factor, offset = conversion(name, table.get("unit"))
    longest_s = MAX_INLET_EXPIRY_S if name == "inlet" else 2 * DAY_S
    expiry_s = validate.number("expiry_s", table.get("expiry_s"), 0.1, longest_s)
    interval_s = table.get("interval_s", min(expiry_s / 4, usual_s))
    interval_s = validate.number("interval_s", interval_s, 0.01, expiry_s / 2)
    least, most = (
        validate.number(key, table[key]) * factor + offset if key in table else default
        for key, default in (("min", QUANTITIES[name].least), ("max", QUANTITIES[name].most))
    )
    if least >= most:
        raise ValueError("min must be below max")
    config = SignalConfig(source, unit, factor, offset, least, most, expiry_s, interval_s)
    if "stuck_after_s" in table:
        stuck_s = validate.number("stuck_after_s", table["stuck_after_s"], interval_s, 30 * DAY_S)
        return replace(config, stuck_after_s=stuck_s)
    return config


def _room(table: dict[str, Any], folder: Path) -> tuple[dict[str, float], file.RoomFile]:
    validate.check_keys(table, ("file", *Room._fields))
    constants = file.checked_constants({key: value for key, value in table.items() if key != "file"})
    if "file" not in table:
        return constants, file.RoomFile(Room())
    content = file.read_room_file(validate.convert("file", table["file"], Path, folder))
    if changed := [key for key in THERMAL if key in constants and key in content.fitted]:
        raise ValueError(f"{changed[0]} was fitted, and the calibration would not hold for another value")
    return content.room._asdict() | constants, content


def _guards(table: dict[str, Any], limit_c: float, folder: Path) -> tuple[Guards, bool, float]:
    bounds = {
        "redline_c": (limit_c + 0.5, 60.0),
        "shutdown_after_s": (SLOT_S, DAY_S),
        "heat_margin": (0.0, 0.5),
        "urgent_reserve": (0.0, 0.5),
        "min_ac_on_s": (0.0, DAY_S),
        "min_ac_off_s": (0.0, DAY_S),
        "capacity_hold_s": (0.0, DAY_S),
    }
    validate.check_keys(table, (*bounds, "thermal_shutdown", "cool_down_s"))
    given = {key: validate.number(key, table[key], *bounds[key]) for key in bounds if key in table}
    return (
        Guards(**{"redline_c": limit_c + REDLINE_ABOVE_C} | given),
        validate.convert("thermal_shutdown", table.get("thermal_shutdown", False), bool, folder),
        validate.number("cool_down_s", table.get("cool_down_s", 1800), 0, DAY_S),
    )


def _cooling(table: dict[str, Any], check_s: float, folder: Path) -> CoolingConfig:
    driver = _driver("nova_green.cooling", table, ("mode", "safe", "watchdog_s"), folder, CoolingError)
    mode = validate.choice("mode", table.get("mode", "advise"), ("advise", "act"))
    safe = validate.choice("safe", table.get("safe", "ac"), ("ac", "local"))
    if safe == "local" and not driver.can_hand_back:
        raise ValueError("safe = local needs a control_register or a local_command")
    if mode == "act" and not (driver.has_watchdog and "watchdog_s" in table):
        raise ValueError("mode act needs a watchdog_register or a watchdog_command, and watchdog_s")
    least_s = CHECKS_PER_WATCHDOG * check_s
    watchdog_s = validate.number("watchdog_s", table.get("watchdog_s", least_s), least_s, 2 * SLOT_S)
    return CoolingConfig(driver, mode, safe, watchdog_s)
