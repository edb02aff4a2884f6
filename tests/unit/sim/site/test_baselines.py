import numpy as np
import pytest
from scipy import optimize, sparse

from nova_green.core.site.solar_rule import SolarRule
from nova_green_sim.inputs.job_logs import JobLog
from nova_green_sim.site import lp, workload
from nova_green_sim.site.run import RULES, Fifo, evaluate, floor_kwh, simulate
from nova_green_sim.site.world import Cluster, Trial
from tests.support.sites import busy_world, small_world


def test_busy_cores_are_shared_out_among_the_slots():
    flow = lp.flow_of(small_world([(150, 600, 4, 0), (0, 300, 2, 600)], slots=4))
    assert flow.urgent == pytest.approx([2, 4, 2, 0])
    assert flow.deferred == pytest.approx([2, 0, 0, 0])
    assert flow.may_wait == pytest.approx([2, 2, 0, 0])


def test_lp_waits_for_the_sun_and_for_cheap_hours():
    jobs = [(0, 280, 8, 9000)] * 3
    world = small_world(jobs, slots=40, solar_w=999 * (np.arange(40) // 4 == 3))
    assert (simulate(world, lp.LpRule(greedy=False))[0].start_s // 1200 == 3).all()
    cheap = world._replace(
        sky=world.sky._replace(solar_w=np.zeros(40), tariff=1.0 + (np.arange(40) // 4 != 4))
    )
    assert (simulate(cheap, lp.LpRule(greedy=False))[0].start_s // 1200 == 4).all()


def test_lp_plans_a_long_run_in_pieces_and_does_all_the_work():
    world = busy_world(days=8)
    flow, (hosts, busy) = lp.flow_of(world), lp.plan(world, lp.LpRule(greedy=False))
    undone = (flow.urgent + flow.deferred - 256 * busy).cumsum()
    assert (undone >= -1e-3).all()
    assert (undone <= flow.may_wait + 1e-3).all()
    assert (hosts >= busy - 1e-6).all()


def test_the_floor_is_the_optimum_of_the_linear_program():
    world = busy_world(days=2)
    flow, slots = lp.flow_of(world), 576
    one, arriving = sparse.eye(slots), flow.urgent + flow.deferred
    best = optimize.linprog(  # busy cores, grid watts and the backlog, of which the last is charged
        np.concatenate((np.zeros(slots), np.ones(slots), 16.25 * (np.arange(slots) == slots - 1))),
        A_ub=sparse.hstack((16.25 * one, -one, 0 * one)),
        b_ub=world.sky.solar_w,
        A_eq=sparse.hstack((one, 0 * one, one - sparse.eye(slots, k=-1))),
        b_eq=arriving,
        bounds=[(u, 256) for u in flow.urgent] + [(0, None)] * slots + [(0, w) for w in flow.may_wait],
    )
    beyond_the_end = world.jobs.cores @ world.jobs.run_s / 300 - arriving.sum()
    assert floor_kwh(Trial(world)) == pytest.approx((best.fun + 16.25 * beyond_the_end) / 12_000)


@pytest.mark.parametrize("mean_c", [10.0, 28.0])
def test_on_clear_days_every_baseline_lies_between_the_floor_and_fifo(mean_c):
    trial = Trial(busy_world(days=4, mean_c=mean_c))
    fifo, *others = (evaluate(trial, rule).grid_kwh for rule in RULES.values())
    assert floor_kwh(trial) < min(others) <= max(others) < 0.85 * fifo


def test_the_rule_follows_the_tariff_where_there_is_no_sun():
    world = busy_world(days=4)
    trial = Trial(
        world._replace(
            sky=world.sky._replace(solar_w=0 * world.sky.solar_w, tariff=2 - world.sky.solar_w / 4000)
        )
    )
    assert evaluate(trial, SolarRule()).objective < 0.9 * evaluate(trial, Fifo()).objective


def days_of(count, per_day, first_day=0):
    rng, total = np.random.default_rng(0), count * per_day
    arrival_s = np.sort(rng.uniform(first_day, first_day + count, total)) * 86_400
    cores = np.where(rng.random(total) < 0.5, np.nan, rng.choice([0, 4, 50], total))
    log = JobLog("test", arrival_s, rng.choice([0, 900, 30_000], total), cores, np.full(total, np.nan))
    return workload.split_days(workload.usable(log, Cluster(), workload.Demand(), rng))


@pytest.mark.parametrize("per_day", [300, 30_000])
def test_a_log_is_thinned_or_overlaid_to_the_load(per_day):
    days = days_of(5, per_day, first_day=100)
    assert list(days) == [101, 102, 103, 104, 105]
    jobs = workload.in_a_row(
        workload.at_load(list(days.values()), 2, Cluster(), 0.5, np.random.default_rng(0))
    )
    assert jobs.cores @ jobs.run_s / (256 * 2 * 86_400) == pytest.approx(0.5, abs=0.001)
    assert (np.diff(jobs.arrival_s) >= 0).all()
    assert 0 <= jobs.arrival_s[0] < jobs.arrival_s[-1] < 2 * 86_400
    assert (set(jobs.cores), set(jobs.run_s), set(jobs.deadline_s)) == ({1, 4, 8}, {1, 900}, {0, 43_200})
    assert (jobs.deadline_s > 0).mean() == pytest.approx(0.75, abs=0.05)
