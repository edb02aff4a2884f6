"""The rule used without a site policy: run deferred work when the sun shines, and cool by thermostat."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nova_green.core.site.features import SITE_FEATURES

SOLAR_RULE = "solar-rule"
SOLAR, BUSY, TARIFF = map(SITE_FEATURES.index, ("solar", "busy", "tariff"))
ANY_COOLING = 2.0  # a cooling cap above 1 allows the AC


class SolarRule(NamedTuple):
    """The defaults were tuned by benchmarks/parasol.py, on its training days."""

    gain: float = 1.0  # load released for each share of solar power
    threshold: float = 0.0  # the solar share that is left to the cooling
    base: float = 0.0  # load released whatever the sun
    spare: float = 0.0  # hosts awake beyond the load
    tariff_gain: float = 2.0  # load released as grid energy gets cheaper than usual


def solar_rule(rule: SolarRule, features: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    """Fill `out` with `SITE_ACTIONS`."""
    sunny = rule.gain * (features[SOLAR] - rule.threshold)
    release = max(sunny, rule.base) + rule.tariff_gain * max(-features[TARIFF], 0.0)
    capacity = max(release, features[BUSY]) + rule.spare
    out[0], out[1], out[2], out[3] = 0.0, capacity, release, ANY_COOLING
