import numpy as np
import pytest

from nova_green.core.jobs.queue import (
    QUEUE_FEATURES,
    WAIT,
    Backlog,
    Resources,
    guarded_choices,
    next_job,
    queue_features,
)
from nova_green.policy.file import load_policy
from nova_green.policy.source import policy_path

NAN, PATIENCE_S = np.nan, 1000.0


def backlog(*jobs):
    """Each is a size, an estimate and a wait."""
    sizes, duration_s, waited_s = np.array(jobs, dtype=float).reshape(-1, 3).T
    return Backlog(np.outer(sizes, np.ones(3)), duration_s, waited_s)


def resources(free, *running):
    """Each is a size and the time that it has left."""
    sizes, remaining_s = np.array(running, dtype=float).reshape(-1, 2).T
    return Resources(np.full(3, float(free)), np.outer(sizes, np.ones(3)), remaining_s)


def last_row(features):
    """It waits whenever it may."""
    return np.arange(len(features), dtype=np.float32)


def random_case(rng):
    def times_s(count):
        return np.where(rng.random(count) < rng.choice([0, 0.5, 1]), NAN, rng.lognormal(5, 2, count))

    waiting, running = rng.integers(0, 12, 2)
    used = np.array([1, 1, rng.integers(2)])  # servers that boot from volumes ask for no disk
    return (
        Backlog(0.4 * rng.random((waiting, 3)) * used, times_s(waiting), 1100 * rng.random(waiting)),
        Resources(
            (rng.random(3) - 0.05) * used, 0.1 * rng.random((running, 3)) * used, times_s(running) - 20
        ),
    )


@pytest.mark.parametrize(
    "jobs, running, expected",
    [
        ([], [], WAIT),
        ([(0.3, 500, 0), (0.1, 1, 0)], [(0.6, 100)], 0),
        ([(0.9, 50, 0), (0.3, 101, 0), (0.3, 100, 0)], [(0.6, 100)], 2),  # gone in time
        ([(0.9, 50, 0), (0.3, NAN, 0), (0.1, 999, 0)], [(0.6, 100)], 2),  # fits beside it
        ([(0.9, 50, 0), (0.3, 101, 0)], [(0.6, 100)], WAIT),
        ([(0.9, 50, 0), (0.3, 1, 0)], [(0.6, -5)], WAIT),  # an overdue job may end at any moment
        ([(0.9, NAN, 0), (0.3, NAN, 0)], [(0.6, NAN)], 1),
        ([(1.5, 50, 0), (0.3, 101, 0)], [(0.6, 100)], 1),
    ],
)
def test_the_rule_is_earliest_deadline_with_backfill(jobs, running, expected):
    assert next_job(backlog(*jobs), resources(0.4, *running), None, PATIENCE_S) == expected


@pytest.mark.parametrize("scorer", [None, last_row])
def test_a_starved_job_is_next_and_keeps_its_capacity(scorer):
    busy = resources(0.4, (0.6, 100))
    assert (
        next_job(backlog((0.1, 1, 0), (0.3, 9, 1000), (0.3, 9, 2000), (0.1, 1, 0)), busy, scorer, PATIENCE_S)
        == 2
    )
    assert next_job(backlog((0.3, 101, 0), (0.9, 9, 1000)), busy, scorer, PATIENCE_S) == WAIT
    unknown = resources(0.4, (0.6, NAN))
    assert next_job(backlog((0.01, 1, 0), (0.9, 9, 1000)), unknown, scorer, PATIENCE_S) == WAIT


def test_a_job_that_ends_in_time_may_pass_a_starved_one():
    jobs = backlog((0.9, 9, 1000), (0.3, 101, 0), (0.3, 100, 0))
    assert list(guarded_choices(jobs, resources(0.4, (0.6, 100)), PATIENCE_S)) == [2, WAIT]


@pytest.mark.parametrize("scorer", [None, last_row])
def test_a_starved_job_that_can_never_fit_holds_up_nobody(scorer):
    assert next_job(backlog((0.9, 9, 5000), (0.3, 9, 0)), resources(0.4), scorer, PATIENCE_S) == 1


def test_a_policy_may_wait_only_where_hosts_are_busy_and_capacity_is_scarce():
    large, tiny = backlog((0.3, 9, 0)), backlog((1e-5, 9, 0))
    assert next_job(large, resources(0.4, (0.6, 9)), last_row, PATIENCE_S) == WAIT
    assert next_job(large, resources(0.4), last_row, PATIENCE_S) == 0
    assert next_job(large, resources(0.4, (0.01, NAN)), last_row, PATIENCE_S) == 0
    assert next_job(tiny, resources(0.4, (0.6, 9)), last_row, PATIENCE_S) == 0


@pytest.mark.filterwarnings("error")
def test_whatever_starts_fits_and_idle_hosts_never_wait():
    rng, shipped = np.random.default_rng(0), load_policy(policy_path("learned", "queue"), "queue")
    for _ in range(500):
        jobs, hosts = random_case(rng)
        fits = (jobs.demand <= hosts.free.clip(0)).all(axis=1)
        for scorer in (None, last_row, shipped.score):
            job = next_job(jobs, hosts, scorer, rng.choice([0, PATIENCE_S, np.inf]))
            assert (len(hosts.held) or not fits.any()) if job == WAIT else fits[job]


def test_features_do_not_depend_on_the_units_of_time_or_size():
    rng, compared = np.random.default_rng(1), 0
    for _ in range(200):
        jobs, hosts = random_case(rng)
        choices = guarded_choices(jobs, hosts, PATIENCE_S)
        if len(choices) > 1:
            features = queue_features(jobs, hosts, choices, PATIENCE_S)
            scaled_jobs = Backlog(jobs.demand * 1e-4, jobs.duration_s * 60, jobs.waited_s * 60)
            scaled_hosts = Resources(hosts.free * 1e-4, hosts.held * 1e-4, hosts.remaining_s * 60)
            assert features.shape == (len(choices), len(QUEUE_FEATURES))
            scaled = queue_features(scaled_jobs, scaled_hosts, choices, PATIENCE_S * 60)
            np.testing.assert_allclose(scaled, features, atol=1e-4, equal_nan=False)
            compared += 1
    assert compared > 50
