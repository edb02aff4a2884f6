import json
from dataclasses import replace

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.policy.file import load_policy
from nova_green_agents.queue import figures
from nova_green_agents.queue.advantage import _history
from nova_green_agents.queue.episodes import scenario_training_set
from nova_green_agents.queue.methods import METHODS
from nova_green_sim.queue.run import simulate
from nova_green_sim.queue.scenario import QueueScenario


@pytest.mark.slow
@pytest.mark.long
def test_training_learns_and_exports_what_it_trained(tmp_path, capsys):
    assert (
        main(
            [
                "train",
                "queue",
                "queue",
                "--quick",
                "--rounds",
                "8",
                "--out",
                str(tmp_path / "q.onnx"),
                "-f",
                "json",
            ]
        )
        == 0
    )
    out, err = capsys.readouterr()
    table = {row["policy"]: row["normalised_latency"] for row in json.loads(out)}
    assert table["learned"] < 0.6 * table["fcfs"]
    in_rollouts = min(float(line.split()[-1]) for line in err.splitlines() if line.startswith("Round"))
    assert table["learned"] == pytest.approx(in_rollouts, rel=0.01)
    assert load_policy(tmp_path / "q.onnx", "queue").info.validation["normalised_latency"] == table


@pytest.mark.slow
def test_the_same_seed_gives_the_same_file(tmp_path):
    def trained(seed):
        assert (
            main(
                [
                    "train",
                    "queue",
                    "--quick",
                    "--rounds",
                    "2",
                    "--seed",
                    seed,
                    "--out",
                    str(tmp_path / "q.onnx"),
                ]
            )
            == 0
        )
        return (tmp_path / "q.onnx").read_bytes()

    assert trained("1") == trained("1") != trained("2")


@pytest.mark.slow
def test_rewards_add_up_to_the_normalised_latency():
    work = QueueScenario(jobs=200).generate(np.random.default_rng(0))
    outcome = simulate([work], "sjf", np.inf)
    start_s = work.arrival_s + outcome.waits_s
    (cost,), _ = _history(work.arrival_s, start_s[None], work.run_s, work.demand, np.inf)
    assert 1 + cost.sum() / 200 == pytest.approx(outcome.normalised_latency)
    waited_s = (np.minimum(start_s, work.arrival_s[100]) - work.arrival_s).clip(0)
    assert cost[:100].sum() == pytest.approx((waited_s / work.run_s).sum())


def test_a_trace_is_split_between_training_and_validation(tmp_path):
    (tmp_path / "jobs.csv").write_text(
        "arrival_s,run_s,cores\n" + "".join(f"{n},50,1\n" for n in range(2000))
    )
    training_set, rng = (
        scenario_training_set(QueueScenario(trace=tmp_path / "jobs.csv")),
        np.random.default_rng(0),
    )
    trained, validated = ([draw(600, rng).work.arrival_s for _ in range(50)] for draw in training_set[1:])
    assert np.max(trained) < np.min(validated)


def test_a_method_has_converged_once_it_stays_near_the_best():
    latencies = {"a": np.array([[9, 2, 3, 2, 2.0]]), "b": np.array([[9, 2, 2, 2, 3.0]])}
    comparison = figures.MethodComparison([0, 10, 20, 30, 40], latencies, 2.5)
    assert [comparison.rounds_to_converge(name)[0] for name in "ab"] == [30, np.inf]


@pytest.mark.slow
@pytest.mark.long
def test_reproduce_gives_figures_and_a_learning_curve_for_each_method():
    methods = [replace(method, rounds=1, workloads=1) for method in METHODS.values()]
    rows, curves = figures.reproduce(QueueScenario(jobs=100, workloads=2), "learned", methods, [0], print)
    assert [line.name for line in curves[0].lines] == [*METHODS, "sjf"]
    assert all(np.min(line.y) >= 1 for chart in curves for line in chart.lines)
    assert "about -13%" in [paper for _, _, paper, _ in rows]
