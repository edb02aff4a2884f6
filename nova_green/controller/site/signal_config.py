"""The tables of a site file that describe a signal or a forecast."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nova_green.controller.signals import SignalConfig
from nova_green.core.site.quantities import QUANTITIES, conversion
from nova_green.core.units import DAY_S
from nova_green.drivers import loader
from nova_green.drivers.signals import SignalError, presets
from nova_green.drivers.signals.price_list import PriceList
from nova_green.formats import schema, validate
from nova_green.formats.schema import ANYTHING, Schema

MAX_INLET_EXPIRY_S = 900.0
FORECAST_SIGNALS = ("solar", "outside", "carbon", "price")
PRESETS: dict[str, type[presets.Preset]] = {
    "price-list": PriceList,
    "entsoe": presets.Entsoe,
    "open-meteo": presets.OpenMeteo,
    "forecast-solar": presets.ForecastSolar,
    "electricity-maps": presets.ElectricityMaps,
    "carbon-intensity-uk": presets.CarbonIntensityUk,
    "watttime": presets.WattTime,
}
# These stand beside the keys of a driver or a preset.
SIGNAL_KEYS: dict[str, Schema] = {
    **dict.fromkeys(("unit", "expiry_s", "interval_s", "stuck_after_s"), ANYTHING),
    **dict.fromkeys(("min", "max"), schema.number()),
}


def within(key: str, value: Any, least: float, most: float) -> float:
    """For a number whose bounds depend on other keys."""
    validate.check(value, schema.number(least, most), key)
    return float(value)


def driver_of(
    namespace: str, table: dict[str, Any], ours: dict[str, Schema], folder: Path, failure: type
) -> Any:
    driver = loader.chosen_driver(loader.installed(namespace), table.get("driver"), table, ours)
    validate.check(table, {"properties": ours})
    return loader.build_driver(table["driver"], driver, table, folder, failure)


def signal_config(
    name: str, table: dict[str, Any], usual_s: float, time_zone: str, folder: Path
) -> SignalConfig:
    """`usual_s` is the longest time between polls, unless the table or its preset says otherwise."""
    if "preset" in table:
        source = _preset(name, table, time_zone, folder)
        usual_s, table = source.INTERVAL_S, {"unit": source.unit, "expiry_s": source.EXPIRY_S} | table
    else:
        source = driver_of("nova_green.signals", table, SIGNAL_KEYS, folder, SignalError)
    unit, factor, offset = conversion(name, table.get("unit"))
    longest_s = MAX_INLET_EXPIRY_S if name == "inlet" else 2 * DAY_S
    expiry_s = within("expiry_s", table.get("expiry_s"), 0.1, longest_s)
    interval_s = within("interval_s", table.get("interval_s", min(expiry_s / 4, usual_s)), 0.01, expiry_s / 2)
    least, most = (
        float(table[key]) * factor + offset if key in table else default
        for key, default in (("min", QUANTITIES[name].least), ("max", QUANTITIES[name].most))
    )
    if least >= most:
        raise ValueError("min must be below max")
    config = SignalConfig(source, unit, factor, offset, least, most, expiry_s, interval_s)
    if "stuck_after_s" in table:
        stuck_s = within("stuck_after_s", table["stuck_after_s"], interval_s, 30 * DAY_S)
        return replace(config, stuck_after_s=stuck_s)
    return config


def _preset(name: str, table: dict[str, Any], time_zone: str, folder: Path) -> presets.Preset:
    if "driver" in table:
        raise ValueError("give a driver or a preset, not both")
    if not (fitting := {key: one for key, one in PRESETS.items() if name in one.SIGNALS}):
        raise ValueError("no preset gives this signal: give a driver")
    validate.check(table["preset"], schema.choice(fitting), "preset")
    kind = loader.chosen_driver(fitting, table["preset"], table, {*SIGNAL_KEYS, "preset"})
    validate.check(table, {"properties": SIGNAL_KEYS})
    preset: presets.Preset = loader.build_driver(table["preset"], kind, table, folder, SignalError)
    preset.serve(name, time_zone)
    if preset.unit and table.get("unit", preset.unit) != preset.unit:
        raise ValueError(f"this preset's unit is {preset.unit}: leave unit out")
    return preset
