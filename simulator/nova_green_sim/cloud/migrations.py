"""Migrations, whoever decides on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nova_green.core.arrays import Ints
from nova_green.core.migration.planner import move_s
from nova_green_sim.cloud import engine
from nova_green_sim.cloud.engine import State, World
from nova_green_sim.jit import specialised


class Move(NamedTuple):
    started_s: float
    vm: int
    source: int
    target: int
    arrived: int  # how many requests came before it, which orders the log
    failed: bool = False  # it takes its whole time, and the VM stays where it was


class Moves:
    def __init__(self, world: World, state: State, instant: bool, fails: Callable[[], bool] = bool) -> None:
        """`fails` is asked once for each move."""
        self._fails = fails
        self.log: list[Move] = []
        self.under_way: list[tuple[float, Move]] = []  # with their ends, soonest first
        self.ended: list[Move] = []  # for the caller to clear
        self._world, self._state, self._instant = world, state, instant
        self._start = specialised(engine.start_move, world, state, 0, 0, 0.0)
        self._finish = specialised(engine.finish_move, world, state, 0, 0.0)
        self._undo = specialised(engine.undo_move, world, state, 0, 0.0)
        self._living = specialised(engine.living, world, state, 0.0)

    def living(self, now_s: float) -> Ints:
        return np.asarray(self._living(self._world, self._state, now_s))

    def start(self, vm: int, target: int, now_s: float) -> bool:
        """False if the VM has gone, or the target cannot take it."""
        world, state = self._world, self._state
        move = Move(now_s, vm, int(state.host_of[vm]), target, int(state.progress[engine.ARRIVED]))
        if not self._start(world, state, vm, target, now_s):
            return False
        self.log.append(move := move._replace(failed=self._fails()))
        if self._instant:
            self._end(move, now_s)
        else:
            lasts_s = float(move_s(world.trace.ram_gb[vm], world.trace.disk_gb[vm]))
            self.under_way = sorted([*self.under_way, (now_s + lasts_s, move)])
        return True

    def _end(self, move: Move, now_s: float) -> None:
        (self._undo if move.failed else self._finish)(self._world, self._state, move.vm, now_s)
        self.ended.append(move)

    def advancer(self, advance_to: Callable[[float], None]) -> Callable[[float], None]:
        """`advance_to`, which also ends each move on time."""

        def advance_with_moves(until_s: float) -> None:
            while self.under_way and self.under_way[0][0] <= until_s:
                end_s, move = self.under_way.pop(0)
                advance_to(end_s)
                self._end(move, end_s)
            advance_to(until_s)

        return advance_with_moves
