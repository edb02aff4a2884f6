"""The site file. See docs/admin/site.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from nova_green.controller.signals import SignalConfig
from nova_green.controller.site.signal_config import FORECAST_SIGNALS, driver_of, signal_config, within
from nova_green.core.site.guards import Guards
from nova_green.core.site.quantities import QUANTITIES
from nova_green.core.site.solar_rule import SOLAR_RULE
from nova_green.core.site.thermal import SLOT_S, Room
from nova_green.core.units import DAY_S
from nova_green.drivers.cooling import Cooling, CoolingError
from nova_green.formats import schema, toml, validate
from nova_green.formats.schema import ANYTHING, TEXT, TOML_TABLE, Schema
from nova_green.policy.source import LEARNED, policy_path
from nova_green.thermal import file

VERSION = 1
MAX_SITES = 64
TARIFF_SIGNALS = {"energy": None, "carbon": "carbon", "cost": "price"}
CHECKS_PER_WATCHDOG = 4
MAX_ERROR_C = 3.0
# The other constants can be assumed: they follow from these, or do not bear on the temperature.
MUST_BE_FITTED = ("fan_rate_per_pct", "heat_c_per_w", "ac_offset_c")
THERMAL = (*MUST_BE_FITTED, "ac_inlet_gain", "ac_outside_gain", "ac_heat_c_per_w")
REDLINE_ABOVE_C = Guards().redline_c - Room().limit_c

SITE_NAME = {
    "pattern": r"(?a)^\w[\w-]{0,39}\Z",
    "description": "up to 40 letters, digits, hyphens and underscores",
}
SITES = schema.map_of(TOML_TABLE) | {
    "minProperties": 1,
    "maxProperties": MAX_SITES,
    "propertyNames": SITE_NAME,
    "description": f"1 to {MAX_SITES} tables, each written as [sites.NAME]",
}
SITE_FILE = schema.table({"version": ANYTHING, "sites": SITES}, required=["sites"])
# A key that takes anything here depends on another key or on the system, and is checked where it is read.
SITE = schema.table(
    {
        "zone": TEXT,
        "objective": schema.choice(TARIFF_SIGNALS),
        "policy": TEXT,
        "time_zone": ANYTHING,
        "slot_s": schema.number(0.05, SLOT_S),
        "check_s": ANYTHING,
        "signals": TOML_TABLE | schema.table(dict.fromkeys(QUANTITIES, TOML_TABLE)),
        "forecasts": TOML_TABLE | schema.table(dict.fromkeys(FORECAST_SIGNALS, TOML_TABLE)),
        "cooling": TOML_TABLE,
        "room": TOML_TABLE | schema.table({"file": TEXT} | file.CONSTANTS),
        "guards": TOML_TABLE
        | schema.table(
            {
                "redline_c": ANYTHING,
                "shutdown_after_s": schema.number(SLOT_S, DAY_S),
                "heat_margin": schema.number(0, 0.5),
                "urgent_reserve": schema.number(0, 0.5),
                "min_ac_on_s": schema.number(0, DAY_S),
                "min_ac_off_s": schema.number(0, DAY_S),
                "capacity_hold_s": schema.number(0, DAY_S),
                "thermal_shutdown": schema.SWITCH,
                "cool_down_s": schema.number(0, DAY_S),
            }
        ),
    }
)
# These stand beside the keys of a driver.
COOLING_KEYS: dict[str, Schema] = {
    "mode": schema.choice(("advise", "act")),
    "safe": schema.choice(("ac", "local")),
    "watchdog_s": ANYTHING,
}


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
    forecasts: Mapping[str, SignalConfig] = field(default_factory=dict)  # beside the signals of these names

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
    validate.check(document, SITE_FILE)
    tables, sites = document["sites"], []
    for name, table in tables.items():
        with validate.place(f"site {name}"):
            sites.append(site := _site(name, table, folder))
            if len(tables) > 1 and site.zone in (None, *(other.zone for other in sites[:-1])):
                raise ValueError("where there are several sites, each needs a zone of its own")
            if name.lower() in (other.name.lower() for other in sites[:-1]):
                raise ValueError("another site has this name, in other letter case")
    return sites


def _site(name: str, table: dict[str, Any], folder: Path) -> SiteConfig:
    validate.check(table, SITE)
    slot_s = float(table.get("slot_s", SLOT_S))
    check_s = within("check_s", table.get("check_s", min(10.0, slot_s / 4)), 0.01, slot_s / 2)
    time_zone, signals, forecasts = _time_zone(table.get("time_zone")), {}, {}
    for key, signal in table.get("signals", {}).items():
        with validate.place(f"signals.{key}"):
            usual_s = check_s if key in ("inlet", "it_power") else slot_s
            signals[key] = signal_config(key, signal, usual_s, time_zone.key, folder)
    for key, forecast in table.get("forecasts", {}).items():
        with validate.place(f"forecasts.{key}"):
            forecasts[key] = signal_config(key, forecast, slot_s, time_zone.key, folder)
            if key not in signals:
                raise ValueError(
                    f"it needs signals.{key}. If nothing measures that, name this table so instead"
                )
            if forecasts[key].unit != signals[key].unit:
                raise ValueError(f"it is in {forecasts[key].unit}, but its signal is in {signals[key].unit}")
    if "inlet" in signals:
        # A setting is safe for one slot from a true reading. Cooling left off for longer overheats the room.
        signals["inlet"] = replace(signals["inlet"], failing_expiry_s=slot_s)
    with validate.place("room"):
        constants, calibration = _room(table.get("room", {}), folder)
    limit_c = constants.get("limit_c", Room().limit_c)
    with validate.place("guards"):
        guards, thermal_shutdown, cool_down_s = _guards(table.get("guards", {}), limit_c)
        if thermal_shutdown and "inlet" not in signals:
            raise ValueError("thermal_shutdown needs the inlet signal")
    cooling = None
    if "cooling" in table:
        with validate.place("cooling"):
            cooling = _cooling(table["cooling"], check_s, folder)
            if not signals.keys() >= {"inlet", "outside"}:
                raise ValueError("it needs the inlet and outside signals")
            if cooling.mode == "act" and (reason := why_not_calibrated(calibration)):
                raise ValueError(f"mode act needs a calibrated site: {reason}")
    objective = table.get("objective", "energy")
    if TARIFF_SIGNALS[objective] not in (None, *signals):
        raise ValueError(f"objective {objective} needs the {TARIFF_SIGNALS[objective]} signal")
    policy = table.get("policy", LEARNED)
    return SiteConfig(
        name=name,
        zone=table.get("zone"),
        objective=objective,
        policy=policy,
        policy_file=None if policy == SOLAR_RULE else folder / policy_path(policy, "site"),
        time_zone=time_zone,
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
        forecasts=forecasts,
    )


def _time_zone(name: Any) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, OSError, TypeError, ValueError):
        # With no default: a policy expects the sun at noon.
        raise ValueError('time_zone must be the site\'s own, such as "America/New_York"') from None


def _room(table: dict[str, Any], folder: Path) -> tuple[dict[str, float], file.RoomFile]:
    constants = {key: float(value) for key, value in table.items() if key != "file"}
    if "file" not in table:
        return constants, file.RoomFile(Room())
    content = file.read_room_file(folder / table["file"])
    if changed := [key for key in THERMAL if key in constants and key in content.fitted]:
        raise ValueError(f"{changed[0]} was fitted, and the calibration would not hold for another value")
    return content.room._asdict() | constants, content


def _guards(table: dict[str, Any], limit_c: float) -> tuple[Guards, bool, float]:
    redline_c = limit_c + REDLINE_ABOVE_C
    if "redline_c" in table:
        redline_c = within("redline_c", table["redline_c"], limit_c + 0.5, 60.0)
    given = {
        key: float(value) for key, value in table.items() if key not in ("thermal_shutdown", "cool_down_s")
    }
    guards = Guards(**given | {"redline_c": redline_c})
    return guards, table.get("thermal_shutdown", False), float(table.get("cool_down_s", 1800))


def _cooling(table: dict[str, Any], check_s: float, folder: Path) -> CoolingConfig:
    driver = driver_of("nova_green.cooling", table, COOLING_KEYS, folder, CoolingError)
    mode, safe = table.get("mode", "advise"), table.get("safe", "ac")
    if safe == "local" and not driver.can_hand_back:
        raise ValueError("safe = local needs a control_register or a local_command")
    if mode == "act" and not (driver.has_watchdog and "watchdog_s" in table):
        raise ValueError("mode act needs a watchdog_register or a watchdog_command, and watchdog_s")
    least_s = CHECKS_PER_WATCHDOG * check_s
    watchdog_s = within("watchdog_s", table.get("watchdog_s", least_s), least_s, 2 * SLOT_S)
    return CoolingConfig(driver, mode, safe, watchdog_s)
