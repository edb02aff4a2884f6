"""A made-up meter for demos and tests: a given curve at the host's load, plus noise."""

import random
import time

import numpy as np

from nova_green.core.power import CURVE_LOADS, is_physical
from nova_green.core.sampling import load_between
from nova_green.drivers.meters import Meter, MeterError, MeterSetup

KERNEL_TICK_S = 0.01  # the unit of /proc/stat


class ModelMeter(Meter):
    def __init__(self, setup: MeterSetup) -> None:
        self._curve_w = np.array(setup.model_power_w, dtype=float)
        if not is_physical(self._curve_w):
            raise MeterError("model_power_w must be 11 positive watts that never fall")
        self._setup = setup
        self._random = random.Random(setup.seed)
        self._last = setup.cpu_times()

    def read_w(self) -> float:
        before, self._last = self._last, self._setup.cpu_times()
        if (load := load_between(before, self._last)) is None:
            time.sleep(2 * KERNEL_TICK_S)  # both readings may have fallen within one tick
            self._last = self._setup.cpu_times()
            load = load_between(before, self._last)
        if load is None:
            raise MeterError("the CPU counters did not advance")
        noise_w = self._random.gauss(0, self._setup.model_noise_w)
        return float(np.interp(load, CURVE_LOADS, self._curve_w)) + noise_w
