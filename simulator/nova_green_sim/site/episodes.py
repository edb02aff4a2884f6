"""A site's days, divided between training and validation, and the episodes that are drawn from them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nova_green.errors import InputError
from nova_green_sim.site import engine
from nova_green_sim.site.scenario import TEST_DAYS
from nova_green_sim.site.setup import Setup
from nova_green_sim.site.world import Jobs, Sky, State, World, initial_state

MIN_DAYS = 8
RECALLED_DAYS = 3
# Of each so many days, the last few are for validation.
BLOCK_DAYS, HELD_DAYS = 28, 4


class Episode(NamedTuple):
    world: World
    before: Sky  # of the days that led up to it

    def start(self) -> State:
        state = initial_state(self.world)
        engine.recall(self.world, state, self.before)
        return state


class Days(NamedTuple):
    setup: Setup
    days: list[int]
    jobs: list[Jobs]

    def episode(self, first: int, count: int, rng: np.random.Generator, stride: int = 1) -> Episode:
        """From the `first` of these days on. With a stride of 0, its weather repeats."""
        days = [self.days[(first + stride * n) % len(self.days)] for n in range(-RECALLED_DAYS, count)]
        turn = int(rng.integers(len(self.jobs)))
        world = self.setup.world(days[RECALLED_DAYS:], self.jobs[turn:] + self.jobs[:turn], rng)
        return Episode(world, self.setup.sky(days[:RECALLED_DAYS]))


def divide(setup: Setup, rng: np.random.Generator) -> tuple[Days, Days]:
    """The days for training and for validation. The test days, of weather and of jobs, are in neither."""
    tests = {*TEST_DAYS, setup.scenario.day}
    days = [n for n, day in enumerate(setup.dates) if f"{day:%m-%d}" not in tests]
    if len(days) < MIN_DAYS:
        raise InputError(f"{setup.scenario.title}: {len(days)} days are usable, but {MIN_DAYS} are needed")
    block = min(BLOCK_DAYS, len(days))
    held = [day for n, day in enumerate(days) if n % block >= block - min(HELD_DAYS, block // 4)]
    test_day = setup.scenario.trace_day or setup.test_trace_day
    jobs = [day for number, day in setup.job_days.items() if number != test_day]
    if len(jobs) < 2:
        raise InputError(
            f"{setup.scenario.title}: the trace needs three busy days: to train, validate and test"
        )
    cut = len(jobs) - max(len(jobs) * HELD_DAYS // BLOCK_DAYS, 1)

    def part(chosen: list[int], log: list[Jobs]) -> Days:
        # The whole log is let go, since a trainer holds many sites.
        return Days(replace(setup, job_days={}), chosen, setup.jobs(log, len(log), rng))

    return part([day for day in days if day not in held], jobs[:cut]), part(held, jobs[cut:])
