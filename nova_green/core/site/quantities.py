"""What a site measures: the units that each quantity may come in, and its plausible range."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple


class Quantity(NamedTuple):
    unit: str  # the one that nova-green uses
    units: Mapping[str, tuple[float, float]]  # the factor and offset that lead from each to `unit`
    least: float  # a value outside these two bounds is a fault of the sensor
    most: float


TEMPERATURES = {"C": (1.0, 0.0), "F": (5 / 9, -160 / 9), "K": (1.0, -273.15)}
POWERS = {"W": (1.0, 0.0), "kW": (1e3, 0.0), "MW": (1e6, 0.0)}
CARBON = {"g/kWh": (1.0, 0.0), "kg/MWh": (1.0, 0.0), "kg/kWh": (1e3, 0.0), "lb/MWh": (0.45359237, 0.0)}
QUANTITIES = {
    # An inverter draws a little at night.
    "solar": Quantity("W", POWERS, -1e4, 1e9),
    # A sensor that is absent reads zero, and zero watts is missing data.
    "inlet": Quantity("C", TEMPERATURES, 0.1, 70.0),
    "outside": Quantity("C", TEMPERATURES, -60.0, 60.0),
    "it_power": Quantity("W", POWERS, 1.0, 1e9),
    "carbon": Quantity("g/kWh", CARBON, 0.0, 2000.0),
    "price": Quantity("", {}, -1e6, 1e6),
}


def conversion(name: str, unit: Any) -> tuple[str, float, float]:
    """Our unit for a signal, and the factor and offset that lead there. Raises ValueError."""
    quantity, unit = QUANTITIES[name], unit.removeprefix("\u00b0") if isinstance(unit, str) else ""
    if name == "price":
        if match := re.fullmatch(r"([^/\s]{1,10})/([kM])Wh", unit):
            return f"{match[1]}/kWh", 1.0 if match[2] == "k" else 1e-3, 0.0
        raise ValueError("unit must be a currency for each kWh or MWh, such as EUR/MWh")
    if unit not in quantity.units:
        raise ValueError(f"unit must be one of {', '.join(quantity.units)}")
    return quantity.unit, *quantity.units[unit]
