import numpy as np
import pytest

from nova_green.core.site.features import SITE_FEATURE_COUNT, Reading, Waiting, new_memory, site_features
from nova_green.core.site.guards import Guards, deadlines_at_risk, guard
from nova_green.core.site.solar_rule import SolarRule, solar_rule
from nova_green.core.site.thermal import AC, OFF, Room, cooling_w, next_inlet_c, thermostat
from nova_green_sim.jit import compiled
from nova_green_sim.site import engine
from nova_green_sim.site.run import Fifo, evaluate, score, simulate
from nova_green_sim.site.world import ASLEEP, REMOVED, Trial, initial_state
from tests.support.sites import FREE, busy_world, run_on, small_world

HOUR_S = 3600
reading_of = compiled(engine.reading_of)


def test_the_room_follows_the_benchmarks_formulas():
    room = Room()
    assert next_inlet_c(room, 50, 28, 20, 2000) == pytest.approx(28 - 8 * (1 - np.exp(-1)) + 1.8)
    assert next_inlet_c(room, AC, 28, 34, 2000) == pytest.approx(16.8 + 1.7 + 1 + 6)
    assert [cooling_w(room, setting) for setting in (OFF, 100, AC)] == pytest.approx([0, 425, 2300])


@pytest.mark.parametrize("outside_c", [-5, 18, 26, 28.5, 30, 36])
@pytest.mark.parametrize("inlet_c", [22, 29, 30])
def test_the_thermostat_takes_the_lowest_setting_that_is_enough(inlet_c, outside_c):
    enough = [s for s in (0, *range(15, 101)) if next_inlet_c(Room(), s, inlet_c, outside_c, 2100) <= 30]
    assert thermostat(Room(), inlet_c, outside_c, 2100) == min(enough, default=AC)


def test_a_job_wakes_a_host_which_sleeps_again_when_it_has_been_idle():
    state, _ = simulate(small_world([(400, 100, 4, 0)]), Fifo())
    assert state.start_s.tolist() == [415]
    # All four hosts idle for the first 15 s. One then wakes for 15 s, runs for 100 and idles for 15.
    assert state.meters["it_w"][:3] * 300 == pytest.approx([4 * 15 * 20, 130 * 20 + 100 * 55, 0])


def test_a_job_takes_the_fullest_host_that_fits():
    state = run_on(
        small_world([(0, 900, 5, 0), (1, 900, 6, 0), (2, 900, 2, 0), (3, 900, 3, 0)]), capacity=1.0
    )
    first, second, small, medium = state.host_of
    assert (small, medium) == (second, first) != (first, second)


def test_urgent_jobs_go_first_and_deferred_ones_by_deadline():
    jobs = [(0, 100, 8, 0), (1, 100, 8, 9000), (2, 100, 8, 5000), (3, 100, 8, 0)]
    state = run_on(small_world(jobs, hosts=1), capacity=1.0, release=1.0)
    assert state.start_s.tolist() == [0, 300, 200, 100]


@pytest.mark.parametrize("deadline_s", [0, 9000])
def test_a_large_job_is_skipped_only_so_often(deadline_s):
    small = [(10 + 10 * n, 25, 1, deadline_s) for n in range(20)]
    world = small_world([(0, 25, 1, 0), (1, 50, 8, deadline_s), *small], hosts=1, max_skips=3)
    start_s = run_on(world, capacity=1.0, release=1.0).start_s
    assert start_s[1] == 55
    assert (start_s[2:] < 55).sum() == 3


def test_work_that_is_never_released_starts_ahead_of_its_deadline():
    state = run_on(small_world([(0, 60, 2, 3000)], due_lead_s=600.0))
    assert state.start_s.tolist() == [2400 + 15]


def test_released_work_stops_at_its_level_and_leaves_the_reserve_empty():
    jobs = [(0, 9000, 4, 12 * HOUR_S)] * 8
    assert run_on(small_world(jobs), capacity=1.0, release=0.5).now["busy"] == 16
    assert run_on(small_world(jobs, reserve=0.25), capacity=1.0, release=1.0).now["busy"] == 24


def test_the_hosts_with_the_fewest_jobs_are_closed_and_sleep_when_those_end():
    world = small_world([(0, 900, 4, 0), (0, 900, 4, 0), (1, 400, 7, 0), (310, 50, 1, 9000)], slots=2)
    state = initial_state(world)
    for capacity in (1.0, 0.25):
        engine.run_slot(world, state, FREE._replace(capacity=capacity, release=1.0))
    assert state.hosts["tier"][state.host_of[2]] == ASLEEP
    assert state.now["awake"] == 1
    assert np.isnan(state.start_s[3]), "it took the free core of a closed host"


def test_a_crash_fails_its_jobs_and_wakes_a_replacement():
    world = small_world([(0, 900, 8, 0), (101, 900, 8, 9000)], failures=[(100, 0, False)], hosts=4)
    state = initial_state(world)
    engine.run_slot(world, state, FREE._replace(capacity=1.0))
    assert state.host_of[0] == 0
    assert (state.now["failed_jobs"], state.now["busy"]) == (1, 0)
    assert state.now["backlog_core_s"] == pytest.approx(8 * 900)

    host = run_on(small_world([(20, 900, 8, 0)]), capacity=0.25).host_of[0]
    world = small_world([(20, 900, 8, 0), (101, 50, 8, 9000)], failures=[(100, host, False)])
    state = run_on(world, capacity=0.25, release=1.0)
    assert state.start_s[1] == 115


@pytest.mark.parametrize(
    ("failures", "removed"),
    [
        ([(10, 0, True)], True),
        ([(10 + 700 * n, 0, False) for n in range(3)], False),
        ([(10 + 700 * n, 0, False) for n in range(4)], True),
    ],
)
def test_a_host_that_cannot_restart_or_keeps_failing_is_removed(failures, removed):
    state = run_on(small_world([], failures=failures), capacity=1.0)
    assert (state.hosts["tier"][0] == REMOVED) == removed
    assert state.now["awake"] == 4 - removed


def test_a_lasting_emergency_turns_every_host_off():
    world = small_world([(0, 9000, 8, 0)] * 4, slots=20, outside_c=180.0)
    state, _ = simulate(world, SolarRule())
    assert (state.meters["cooling"][state.meters["inlet_c"] > 30] == AC).all()
    assert state.now["failed_jobs"] == 4
    assert state.meters["it_w"][-1] == 0 < state.meters["it_w"][4]


@pytest.mark.parametrize("policy", [Fifo(), SolarRule()])
def test_the_meters_agree_with_the_jobs_that_ran(policy):
    world = busy_world(deadlines_h=(1.0, 6.0, 12.0))
    state, _ = simulate(world, policy)
    jobs, end_s, ran = world.jobs, len(state.meters) * 300, ~np.isnan(state.start_s)
    core_s = jobs.cores[ran] @ np.clip(end_s - state.start_s[ran], 0, jobs.run_s[ran])
    energy_j = 13.75 * core_s + 20 * 300 * state.meters["hosts_awake"].sum()
    assert state.meters["it_w"].sum() * 300 == pytest.approx(energy_j)
    assert state.meters["backlog_core_s"][-1] == pytest.approx(jobs.cores @ jobs.run_s - core_s)
    assert (state.start_s[ran] >= jobs.arrival_s[ran]).all()
    for host in range(32):
        here = state.host_of == host
        times_s = np.concatenate((state.start_s[here] + jobs.run_s[here], state.start_s[here]))
        taken = np.concatenate((-jobs.cores[here], jobs.cores[here]))
        assert taken[np.argsort(times_s, kind="stable")].cumsum().max() <= 8


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mean_c", [5.0, 25.0, 36.0])
def test_the_guards_hold_whatever_a_policy_proposes(seed, mean_c):
    world, rng = busy_world(seed, mean_c=mean_c, load=0.4), np.random.default_rng(seed)
    state, features = initial_state(world), np.zeros(SITE_FEATURE_COUNT, np.float32)
    # Nothing at all, all work and no cooling, and noise of two sizes.
    proposals = [
        np.zeros(4),
        np.array([0, 1, 1, 0]),
        *(rng.normal(0.5, s, (len(state.meters), 4)) for s in (0.5, 99)),
    ]
    for proposal in np.broadcast_to(proposals[seed], (len(state.meters), 4)).astype(np.float32, order="C"):
        engine.step(world, state, proposal, features)
    result = score(Trial(world), state)
    assert result.max_inlet_c <= 30 + 1e-9
    assert result.late_jobs == 0
    runs = np.diff(np.flatnonzero(np.diff(state.meters["cooling"] == AC, prepend=False)))[::2]
    assert (runs >= 2).all(), "the AC ran for a single slot"


def test_capacity_does_not_fall_soon_after_it_rose():
    world = busy_world(days=1)
    reading = reading_of(world, initial_state(world))._replace(busy=0.7)
    memory, wanted = new_memory(), (0.8, 0.2, 0.2, 0.2, 0.6, 0.2)
    given = [
        guard(world.site, world.guards, reading, np.array([0, w, 0, 1]), memory).capacity for w in wanted
    ]
    assert given == [0.8, 0.8, 0.2, 0.2, 0.6, 0.6]


def test_the_compiled_features_and_guards_are_those_that_the_controller_interprets():
    world = busy_world(days=2, mean_c=27.0)
    state, memory = initial_state(world), new_memory()
    features, proposal = np.zeros(SITE_FEATURE_COUNT, np.float32), np.zeros(4, np.float32)
    for _ in state.meters:
        reading = reading_of(world, state)
        site_features(world.site, reading, memory, features)
        solar_rule(SolarRule(), features, proposal)
        engine.run_slot(world, state, guard(world.site, world.guards, reading, proposal, memory))
    fast, _ = simulate(world, SolarRule())
    assert fast.meters["cooling"].tolist() == state.meters["cooling"].tolist()
    np.testing.assert_array_equal(fast.start_s, state.start_s)


def test_a_policy_sees_neither_the_future_nor_how_long_a_waiting_job_will_run():
    def seen(world):
        state, features = initial_state(world), np.zeros((401, SITE_FEATURE_COUNT), np.float32)
        for slot in range(400):
            engine.step(world, state, np.array([0, 0.5, 0.4, 2], np.float32), features[slot + 1])
        return state, features

    world = busy_world(days=2)
    state, features = seen(world)
    later, jobs = np.arange(576) >= 400, world.jobs
    unended = ~(state.start_s + jobs.run_s < 400 * 300)
    other = world._replace(
        sky=world.sky._replace(
            solar_w=world.sky.solar_w + 999 * later,
            outside_c=world.sky.outside_c + 9 * np.roll(later, 1) * later,
            tariff=world.sky.tariff + np.roll(later, 1) * later,
        ),
        jobs=jobs._replace(
            run_s=jobs.run_s + 5000 * unended, arrival_s=jobs.arrival_s + 60 * (jobs.arrival_s >= 120_000)
        ),
    )
    np.testing.assert_array_equal(seen(other)[1], features)


def test_work_pushed_out_of_the_scored_slots_is_charged():
    trial = Trial(small_world([(0, 600, 8, 12 * HOUR_S)], slots=4))
    result = evaluate(trial, SolarRule(base=0.0, spare=0.0))
    assert result.backlog_kwh == pytest.approx(130 * 600 / 3.6e6)
    assert result.grid_kwh == pytest.approx(result.energy_kwh + result.backlog_kwh)


def test_late_jobs_are_counted_whether_or_not_they_ever_start():
    jobs = [(0, 2000, 8, 0), (1, 9000, 8, 100), (2, 50, 8, 200), (3, 50, 8, 9000)]
    assert evaluate(Trial(small_world(jobs, hosts=1)), Fifo()).late_jobs == 2


@pytest.mark.parametrize(("cores", "at_risk"), [(0.7, False), (0.9, True)])
def test_deadlines_are_at_risk_only_if_the_jobs_could_not_all_start_at_once(cores, at_risk):
    waiting = Waiting(deferred_cores=cores, cores_1h=cores, job_s=7200)
    reading = Reading(0, 0, 1, 25, 10, OFF, 1000, 0.2, 1, waiting)
    assert deadlines_at_risk(Guards(), reading, new_memory()) == at_risk
