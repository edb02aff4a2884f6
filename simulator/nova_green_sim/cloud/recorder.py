"""The power and the hosts awake of a placement run, over time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Floats
from nova_green.core.units import J_PER_KWH
from nova_green_sim.cloud import engine
from nova_green_sim.cloud.controller import Controller
from nova_green_sim.cloud.engine import State, World
from nova_green_sim.jit import specialised
from nova_green_sim.report.charts import Timeline


class Record(NamedTuple):
    """An element for each step, of which the last may be short."""

    edges_s: Floats  # and one more
    energy_kwh: Floats
    overloaded_s: Floats
    hosts_awake: Floats  # at its end

    def timeline(self, name: str) -> Timeline:
        steps_s = np.diff(self.edges_s)
        return Timeline(
            name, float(steps_s.max(initial=1.0)), self.energy_kwh * J_PER_KWH / steps_s, self.hosts_awake
        )


class Recorder:
    """Only reads the state, so a run decides the same with it as without."""

    def __init__(self, world: World, state: State, switching: Controller | None, step_s: float) -> None:
        self._world, self._state, self._switching = world, state, switching
        self._energy_kwh = specialised(engine.energy_kwh, world, state, 0.0)
        end_s = world.trace.span_s
        self._edges_s = np.minimum(np.arange(math.ceil(end_s / step_s) + 1) * step_s, end_s)
        self._due_s = self._edges_s[:0:-1].tolist()
        self._readings = [(0.0, 0.0, 0)]

    def advancer(self, advance_to: Callable[[float], None]) -> Callable[[float], None]:
        """`advance_to`, which also takes a reading at the end of each step."""

        def advance_with_readings(until_s: float) -> None:
            while self._due_s and self._due_s[-1] <= until_s:
                advance_to(now_s := self._due_s.pop())
                energy_kwh = self._energy_kwh(self._world, self._state, now_s)
                overloaded_s = engine.overloaded_s(self._world, self._state, now_s)
                self._readings.append((energy_kwh, overloaded_s, self._awake(now_s)))
            advance_to(until_s)

        return advance_with_readings

    def _awake(self, now_s: float) -> int:
        if self._switching:
            return self._switching.hosts_on
        state = self._state
        return int(
            np.count_nonzero((state.vcpus_used > 0) | (now_s - state.changed_s < self._world.sleep_after_s))
        )

    def record(self) -> Record:
        totals_kwh, overloaded_s, awake = np.array(self._readings).T
        return Record(self._edges_s, np.diff(totals_kwh), np.diff(overloaded_s), awake[1:])
