"""The power and the hosts awake of a placement run, over time."""

import math
from collections.abc import Callable

import numpy as np

from nova_green_sim import engine
from nova_green_sim.controller import Controller
from nova_green_sim.engine import J_PER_KWH, State, World
from nova_green_sim.jit import specialised
from nova_green_sim.report import Timeline
from nova_green_sim.report_time import FINE_POINTS, round_step_s


class Recorder:
    """Only reads the state, so a run decides the same with it as without."""

    def __init__(self, world: World, state: State, switching: Controller | None) -> None:
        self._world, self._state, self._switching = world, state, switching
        self._energy_kwh = specialised(engine.energy_kwh, world, state, 0.0)
        end_s = world.trace.span_s
        self._step_s = round_step_s(end_s / FINE_POINTS)
        self._edges_s = np.minimum(np.arange(math.ceil(end_s / self._step_s) + 1) * self._step_s, end_s)
        self._due_s = self._edges_s[:0:-1].tolist()
        self._totals_kwh = [0.0]
        self._hosts_awake: list[int] = []

    def advancer(self, advance_to: Callable[[float], None]) -> Callable[[float], None]:
        """`advance_to`, which also takes a reading at the end of each step."""

        def advance_with_readings(until_s: float) -> None:
            while self._due_s and self._due_s[-1] <= until_s:
                advance_to(now_s := self._due_s.pop())
                self._totals_kwh.append(self._energy_kwh(self._world, self._state, now_s))
                self._hosts_awake.append(self._awake(now_s))
            advance_to(until_s)

        return advance_with_readings

    def _awake(self, now_s: float) -> int:
        if self._switching:
            return self._switching.hosts_on
        state = self._state
        return int(
            np.count_nonzero((state.vcpus_used > 0) | (now_s - state.changed_s < self._world.sleep_after_s))
        )

    def timeline(self, name: str) -> Timeline:
        it_w = np.diff(self._totals_kwh) * J_PER_KWH / np.diff(self._edges_s)
        return Timeline(name, self._step_s, it_w, np.array(self._hosts_awake, dtype=float))
