"""The cost and the carbon of usage, by rates that may have been set long afterwards."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from nova_green.sharing.owners import ENERGY
from nova_green.sharing.sheets import Sheet

PRICED = (*ENERGY, "cost", "priced_kwh")


class Rate(Protocol):
    @property
    def price_per_kwh(self) -> float | None: ...

    @property
    def carbon_g_per_kwh(self) -> float | None: ...

    @property
    def pue(self) -> float: ...


def priced(sheet: Sheet, rates: Mapping[int, Rate], no_zone: int) -> Sheet:
    """`rates` are by zone. One replaces the carbon that the samplers computed, except in `no_zone`.

    That is usage from before hosts had accounts. Its carbon may be from a site's signal, of which there is no
    other record. So there a rate applies only to the energy that has no carbon yet.
    """
    energy_kwh, co2_kg, rated_kwh = sheet["energy_kwh"], sheet["co2_kg"], sheet["rated_kwh"]
    cost, priced_kwh = np.zeros(len(energy_kwh)), np.zeros(len(energy_kwh))
    for zone, rate in rates.items():
        is_here = sheet["zone"] == zone
        if rate.price_per_kwh is not None:
            cost = np.where(is_here, energy_kwh * (rate.pue * rate.price_per_kwh), cost)
            priced_kwh = np.where(is_here, energy_kwh, priced_kwh)
        if rate.carbon_g_per_kwh is not None:
            kg_per_kwh = rate.pue * rate.carbon_g_per_kwh / 1000
            if zone == no_zone:
                new_kg = co2_kg + np.maximum(energy_kwh - rated_kwh, 0.0) * kg_per_kwh
            else:
                new_kg = energy_kwh * kg_per_kwh
            co2_kg, rated_kwh = np.where(is_here, new_kg, co2_kg), np.where(is_here, energy_kwh, rated_kwh)
    return sheet | {"co2_kg": co2_kg, "rated_kwh": rated_kwh, "cost": cost, "priced_kwh": priced_kwh}
