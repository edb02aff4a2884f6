"""What a kWh costs and emits over the time of a trace."""

import math
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.units import DAY_S
from nova_green.errors import InputError
from nova_green.formats.notes import doubt, tell
from nova_green_sim.cloud.scenario import Scenario
from nova_green_sim.inputs import solar_and_grid
from nova_green_sim.inputs.time_series import DAY_SLOTS, EPOCH
from nova_green_sim.inputs.weather import Weather

ASSUMED_PRICE_PER_KWH, ASSUMED_CARBON_G_PER_KWH = 0.15, 400.0
MAX_DAYS = 3660


class Tariff(NamedTuple):
    per_kwh: Floats  # by slot, from time 0
    note: str

    def mean(self, from_s: Floats, to_s: Floats) -> Floats:
        """Over spans of time, none of which is empty."""
        edges_s = np.arange(len(self.per_kwh) + 1) * SLOT_S
        sums = np.append(0, self.per_kwh.cumsum()) * SLOT_S
        return (np.interp(to_s, edges_s, sums) - np.interp(from_s, edges_s, sums)) / (to_s - from_s)


def load_tariffs(scenario: Scenario, span_s: float) -> tuple[Tariff, Tariff]:
    """In the prices' currency, and in kg of CO2."""
    if span_s > MAX_DAYS * DAY_S:
        raise InputError(
            f"the trace lasts {span_s / DAY_S:.0f} days, but the limit for --steps is {MAX_DAYS}"
        )
    slots = math.floor(span_s / SLOT_S) + 1

    def flat(given: float | None, assumed: float, unit: str, key: str, scale: float) -> Tariff:
        value = assumed if given is None else given
        advice = f" is assumed: give --{key.replace('_', '-')} or --{key.partition('_')[0]}"
        how = advice if given is None else ""
        return Tariff(np.full(slots, value * scale), f"{value:g} {unit}{how}.")

    price = flat(scenario.price_per_kwh, ASSUMED_PRICE_PER_KWH, "for a kWh", "price_per_kwh", 1.0)
    carbon = flat(
        scenario.carbon_g_per_kwh, ASSUMED_CARBON_G_PER_KWH, "g of CO2 a kWh", "carbon_g_per_kwh", 1e-3
    )
    if scenario.price:
        found = solar_and_grid.read_price(scenario.price, scenario.read.of("price"))
        price = _from_file(found, scenario, slots, "Prices are", "price")
    if scenario.carbon:
        found = solar_and_grid.read_carbon(scenario.carbon, scenario.read.of("carbon"))
        carbon = _from_file(found, scenario, slots, "CO2 is", "carbon")
    return price, carbon


def _hours_to_utc(found: solar_and_grid.Series, scenario: Scenario, key: str) -> float:
    """A file in local time follows the clock that `start` is written in."""
    if not found.local or scenario.start_offset_h is None:
        return 0.0
    if scenario.start_offset_h:
        tell(
            found.path,
            f"its local time is taken as UTC{scenario.start_offset_h:+g}, as in the scenario's start",
        )
    else:
        advice = scenario.read.of(key).flag("time_zone", "ZONE")
        doubt(found.path, f"its local time is taken as UTC, as in the scenario's start: give {advice}")
    return -scenario.start_offset_h


def _from_file(found: solar_and_grid.Series, scenario: Scenario, slots: int, what: str, key: str) -> Tariff:
    """From the same days of any year. A trace with no date begins on the file's first whole day."""
    path, start_s = found.path, scenario.start_s
    if start_s is None:
        start_s = math.ceil(found.samples.start_s[0] / DAY_S) * DAY_S
    first_day, first_slot = EPOCH + timedelta(start_s // DAY_S), int(start_s % DAY_S // SLOT_S)
    nothing = np.zeros(math.ceil((first_slot + slots) / DAY_SLOTS) * DAY_SLOTS)
    values = solar_and_grid.on_slots(
        found, Weather(first_day, 0.0, nothing, nothing), _hours_to_utc(found, scenario, key)
    )
    if not (covered := solar_and_grid.covered_days(values)).all():
        day = first_day + timedelta(int(covered.argmin()))
        raise InputError(
            f"{path}: has no values for {day:%d %B} of any year, and the trace includes that day"
        )
    return Tariff(
        values[first_slot:][:slots] / 1000, f"{what} from {path.name}, starting on {first_day:%d %B}."
    )
