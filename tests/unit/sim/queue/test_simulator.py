import json

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.core.jobs.queue import WAIT, Backlog, Resources, next_job
from nova_green_sim.inputs.job_logs import JobLog
from nova_green_sim.queue import engine
from nova_green_sim.queue.run import find_policy, simulate
from nova_green_sim.queue.scenario import QueueScenario
from nova_green_sim.queue.workload import Workload, log_workload
from tests.support.report_pages import shown


def workload(*jobs):
    """Each is an arrival, a run time and a size."""
    arrival_s, run_s, sizes = np.array(jobs, dtype=float).T.copy()
    return Workload(arrival_s, run_s, run_s, np.outer(sizes, np.ones(3)))


def as_the_controller_would(work, scorer, patience_s):
    start_s, now_s = np.full(len(work.run_s), np.nan), work.arrival_s[0]
    while np.isnan(start_s).any():
        waiting = np.flatnonzero(np.isnan(start_s) & (work.arrival_s <= now_s))
        running = start_s + work.run_s > now_s
        backlog = Backlog(work.demand[waiting], work.estimate_s[waiting], now_s - work.arrival_s[waiting])
        held = work.demand[running]
        resources = Resources(1 - held.sum(axis=0), held, (start_s + work.estimate_s - now_s)[running])
        if (job := next_job(backlog, resources, scorer, patience_s)) != WAIT:
            start_s[waiting[job]] = now_s
        else:
            events_s = np.concatenate([work.arrival_s, start_s + work.run_s])
            now_s = events_s[events_s > now_s].min()
    return start_s - work.arrival_s


@pytest.mark.parametrize("name", ["deadline", "learned"])
def test_the_compiled_engine_decides_as_next_job_does(name):
    scenario = QueueScenario(jobs=300, load=1.0, missing_estimates=0.1, estimate_error=0.3)
    work, policy, patience_s = scenario.generate(np.random.default_rng(0)), find_policy(name), 9000.0
    waits_s = simulate([work], policy, patience_s).waits_s
    assert waits_s.max() > patience_s
    scorer = None if name == "deadline" else policy.score
    np.testing.assert_array_equal(waits_s, as_the_controller_would(work, scorer, patience_s))


@pytest.mark.parametrize(
    "rule, waits_s",
    [("fcfs", [0, 9, 0, 29, 59]), ("round-robin", [0, 49, 0, 9, 39]), ("sjf", [0, 19, 0, 39, 9])],
)
def test_the_heuristics_pick_among_the_jobs_that_fit(rule, waits_s):
    work = workload((0, 10, 0.6), (1, 20, 0.9), (1, 5, 0.3), (1, 30, 0.9), (1, 10, 0.9))
    outcome = simulate([work], rule, np.inf)
    assert list(outcome.waits_s) == waits_s
    assert outcome.normalised_latency == pytest.approx(np.mean((waits_s + work.run_s) / work.run_s))


def test_a_queue_longer_than_the_window_is_served_whole():
    jobs = engine.WINDOW + 50
    assert list(simulate([workload(*[(0, 1, 1)] * jobs)], "sjf", np.inf).waits_s) == list(range(jobs))


def test_the_shipped_policy_beats_sjf_with_and_without_estimates():
    for missing in (0, 1):
        work, _ = QueueScenario(seed=5, workloads=8, missing_estimates=missing).load_work()
        sjf, ours = (
            simulate(work, find_policy(name), 86_400).normalised_latency for name in ("sjf", "learned")
        )
        assert ours < 0.92 * sjf


def test_workloads_offer_the_load_that_was_asked_for():
    rng = np.random.default_rng(0)
    cores = rng.choice([1, 8, 4000, np.nan], 20_000, p=[0.6, 0.3, 0.001, 0.099])
    log = JobLog("", rng.exponential(10, 20_000).cumsum(), rng.exponential(500, 20_000), cores, cores)
    for work in (log_workload(log, 0.9, rng)[0], QueueScenario(jobs=20_000).generate(rng)):
        assert work.run_s @ work.demand / work.arrival_s[-1] == pytest.approx([0.9] * 3, abs=0.02)
        assert work.demand.min() > 0 and work.demand.max() <= 1


def scenario_file(tmp_path, text):
    (tmp_path / "q.toml").write_text(f'version = 1\nbase = "queue"\n{text}\n')
    return str(tmp_path / "q.toml")


def test_simulate_takes_a_file_with_a_trace_and_writes_a_report(tmp_path, capsys):
    (tmp_path / "jobs.csv").write_text(
        "arrival_s,run_s,cores\n" + "".join(f"{9 * n},{10 + n % 70},2\n" for n in range(99))
    )
    scenario = scenario_file(tmp_path, 'trace = "jobs.csv"')
    assert main(["simulate", scenario, "--report", str(tmp_path / "r.html"), "-f", "json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [row["policy"] for row in rows] == ["fcfs", "sjf", "round-robin", "learned"]
    assert all(
        row["requests"] == 99 and row["energy_kwh"] is None and row["normalised_latency"] > 1 for row in rows
    )
    page = (tmp_path / "r.html").read_text()
    assert "Percentile of jobs" in page and "Mean wait (s) Longest wait (s)" in shown(page)
    assert "In a simulation of 99 jobs, the mean wait was" in shown(page)


@pytest.mark.parametrize(
    "text, message",
    [
        ("load = 90", "load is 90, but must be from 0.01 to 2"),
        ("patience_s = nan", "patience_s is nan"),
        ("jobs = 1000000", "above the limit"),
        ("sleep = true", "unknown key 'sleep'"),
        ('policies = ["lifo"]', "neither a policy file nor one of fcfs"),
    ],
)
def test_a_bad_scenario_is_refused_in_one_line(tmp_path, capsys, text, message):
    assert main(["simulate", scenario_file(tmp_path, text)]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
