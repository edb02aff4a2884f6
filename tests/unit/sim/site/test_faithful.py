from dataclasses import replace

import numpy as np
import pytest

from nova_green.core.site.solar_rule import SolarRule
from nova_green_sim.site.run import Fifo, evaluate, find_policy, score, simulate
from nova_green_sim.site.scenario import SleepSettings
from nova_green_sim.site.world import Trial
from tests.support.sites import busy_world, small_world

NEVER = SolarRule(0.0, 0.0, 0.0, 0.0, 0.0)
QUICK = SleepSettings(warm_up_s=0, min_empty_s=0)


def test_a_request_is_held_while_a_host_wakes_and_a_job_has_its_host_woken_in_time():
    held, _ = simulate(small_world([(1000, 50, 8, 0), (1001, 50, 8, 0)]), NEVER, QUICK)
    assert held.start_s.tolist() == [1000, 1020] and held.now["refused"] == 0
    due, _ = simulate(small_world([(1, 500, 8, 2400)] * 3, hosts=32), NEVER, QUICK)
    assert 2200 < due.start_s.min() == due.start_s.max() < 2401 and due.meters["wakes"][7] >= 2


def test_the_planners_minimum_times_and_budget_keep_hosts_awake():
    def awake(**changes):
        state, _ = simulate(small_world([], hosts=8), NEVER, replace(QUICK, **changes))
        return state.meters["hosts_awake"].round(6)

    assert awake()[1:].tolist() == [1] * 11
    assert awake(min_empty_s=900)[[2, 4]].tolist() == [8, 1]
    assert awake(max_sleeps_per_hour=3)[-1] == 5


def test_a_request_that_no_host_could_take_is_refused_and_runs_later():
    state, _ = simulate(small_world([(1, 100, 8, 0), (2, 100, 8, 0)], hosts=1), NEVER, QUICK)
    assert state.start_s.tolist() == [1, 101] and state.now["refused"] == 1


def test_a_long_queue_with_one_deadline_starts_early_enough_though_nothing_is_released():
    world = small_world([(1, 900, 8, 6 * 3600)] * 40, slots=73)
    assert evaluate(Trial(world), NEVER, replace(QUICK, interval_s=60)).late_jobs == 0


@pytest.mark.slow
def test_it_saves_nearly_what_the_fast_engine_does_and_meters_the_same_work():
    trial, policy = Trial(busy_world(days=2, mean_c=22.0)), find_policy("learned")
    fifo, fast = evaluate(trial, Fifo()), evaluate(trial, policy)
    state, _ = simulate(trial.world, policy, SleepSettings())
    jobs, ran = trial.world.jobs, ~np.isnan(state.start_s)
    core_s = jobs.cores[ran] @ np.clip(2 * 86_400 - state.start_s[ran], 0, jobs.run_s[ran])
    assert state.meters["it_w"].sum() * 300 == pytest.approx(
        13.75 * core_s + 6000 * state.meters["hosts_awake"].sum()
    )
    assert state.meters["backlog_core_s"][-1] == pytest.approx(jobs.cores @ jobs.run_s - core_s)
    faithful = score(trial, state)
    assert (faithful.hot_slots, faithful.late_jobs) == (0, 0)
    assert faithful.grid_kwh < fast.grid_kwh + 0.05 * fifo.grid_kwh < 0.85 * fifo.grid_kwh
