import json
from dataclasses import replace

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.core.placement.features import (
    COST_FEATURES,
    FORECAST_FEATURE_COUNT,
    FORECAST_FEATURE_VERSION,
    FORECAST_FEATURES,
)
from nova_green.core.placement.lifetimes import BY_AGE, NOTHING_KNOWN, cohort_keys, rows_of
from nova_green.core.units import DAY_S
from nova_green.errors import InputError
from nova_green.policy.file import Policy, PolicyInfo, load_policy
from nova_green.server_models import SERVER_MODELS
from nova_green_agents.placement.episodes import Episodes, scenario_episodes
from nova_green_agents.placement.imitation import agreement, imitate, ranked_pairs
from nova_green_agents.placement.learner import improve
from nova_green_agents.placement.lifetimes import fit_cohorts
from nova_green_agents.placement.methods import QUICK
from nova_green_agents.placement.network import (
    CHEAPEST_WEIGHTS,
    Kind,
    Network,
    export,
    initial_weights,
    network_in,
)
from nova_green_agents.placement.rewards import cost
from nova_green_agents.placement.rollouts import roll_out
from nova_green_agents.placement.training import is_gain
from nova_green_agents.scorer import Weights
from nova_green_sim.cloud.engine import NOWHERE, initial_state, lifetime_table, world_of
from nova_green_sim.cloud.run import simulate
from nova_green_sim.cloud.scenario import Scenario
from nova_green_sim.cloud.workload import Workload, generate
from nova_green_sim.inputs.fleet import fleet_of
from nova_green_sim.inputs.trace import trace_of

INFO = PolicyInfo("placement", FORECAST_FEATURE_VERSION, FORECAST_FEATURES, "test", 0, {})
ZEROS = np.zeros(FORECAST_FEATURE_COUNT, dtype=np.float32)


def worlds(count, seed, ratio=1):
    fleet, rng = fleet_of(SERVER_MODELS, 2), np.random.default_rng(seed)
    traces = [generate(Workload(days=1, peak_share=0.4), fleet, rng) for _ in range(count)]
    return [world_of(fleet._replace(vcpus=fleet.cpus * ratio), trace) for trace in traces]


def save_trace(path, rows):
    path.write_text("arrival_s,lifetime_s,vcpus,ram_gb\n" + "".join(f"{t},{s},{n},2\n" for t, s, n in rows))
    return path


@pytest.mark.parametrize(("least_gate", "ratio"), [(1.0, 1), (0.0, 1), (0.0, 4)])
@pytest.mark.slow
def test_the_exported_file_decides_as_the_network_in_training_did(least_gate, ratio):
    rng, (world,) = np.random.default_rng(0), worlds(1, 0, ratio)
    weights = Weights._make(rng.normal(size=part.shape) for part in initial_weights(ZEROS, rng)).as_numpy()
    network = Network(rng.normal(size=FORECAST_FEATURE_COUNT).astype(np.float32), least_gate, weights)
    state, cohorts = initial_state(world), fit_cohorts(world.trace, world.trace.span_s)
    roll_out(world, state, lifetime_table(cohorts, world.trace), world.trace.span_s, network)
    policy = Policy(export(network, cohorts, INFO), "test")
    assert simulate(world, policy).host_of.tolist() == state.host_of.tolist()
    assert export(network_in(policy.model), policy.cohorts, INFO) == policy.model


def test_cohorts_learn_lifetimes_and_use_by_project_size_and_age_and_only_from_the_past():
    rng, count = np.random.default_rng(0), 9000
    project, vcpus = rng.integers(1, 4, count), rng.choice([1.0, 8.0], count)
    # Servers last ten minutes. Project 1's large ones last an hour, and a tenth of project 3's never leave.
    lifetime_s = rng.exponential(600, count) * np.where((project == 1) & (vcpus == 8), 6, 1)
    lifetime_s[(project == 3) & (rng.random(count) < 0.1)] = np.inf
    trace = trace_of(np.sort(rng.uniform(0, 20 * DAY_S, count)), lifetime_s, vcpus, 2 * vcpus)
    trace = trace._replace(project=project, busy_cpus=vcpus * project / 10)
    cohorts = fit_cohorts(trace, 10 * DAY_S)

    small, large, staying, stranger = rows_of(
        cohorts, cohort_keys(np.array([1, 1, 3, 9]), *np.array([[1, 8, 1, 3], [2, 16, 2, 6]]))
    )
    assert cohorts.remaining_s[large, 0] > 3 * cohorts.remaining_s[small, 0]
    # At ages that none of them reached, the estimate leans on all servers, some of which never leave.
    assert 550 < cohorts.remaining_s[small, 0] < 900
    assert cohorts.remaining_s[staying, 0] < DAY_S < 4 * DAY_S < cohorts.remaining_s[staying, 9]
    assert cohorts.use[[small, staying]] == pytest.approx([0.1, 0.3], abs=0.005) and stranger == 0

    other_future = trace._replace(end_s=np.where(trace.end_s > 10 * DAY_S, 30 * DAY_S, trace.end_s))
    assert np.array_equal(fit_cohorts(other_future, 10 * DAY_S).remaining_s, cohorts.remaining_s)


@pytest.mark.parametrize("rule", ["efficient", "marginal"])
@pytest.mark.slow
@pytest.mark.long
def test_imitation_carries_over_to_other_days(rule):
    rng = np.random.default_rng(0)
    weights = imitate(ranked_pairs(worlds(8, 0), rule, rng), 500, rng)
    assert agreement(weights, ranked_pairs(worlds(4, 1), rule, rng)) > 0.98


@pytest.mark.slow
@pytest.mark.long
def test_reinforcement_alone_learns_to_save_energy():
    rng, training, (unseen,) = np.random.default_rng(0), worlds(4, 0), worlds(1, 1)
    # No imitation: it starts with equal scores, so takes the first host that fits.
    start = Network(ZEROS, 1.0, initial_weights(ZEROS, rng))
    baselines = [simulate(world, "efficient") for world in training]
    *_, end = improve(
        start,
        Episodes(training, [], NOTHING_KNOWN, False),
        baselines,
        replace(QUICK, rounds=25, trials_per_round=8),
        rng,
    )
    before, after = (
        simulate(unseen, Policy(export(n, NOTHING_KNOWN, INFO), "test")).energy_kwh for n in (start, end)
    )
    assert after < 0.7 * before


@pytest.mark.parametrize(
    ("costs", "checkpoints", "gain"),
    [([-0.02, -0.01, -0.015], 1, True), ([-0.02, -0.01, -0.015], 10, False), ([-0.1, 0.05, 0.01], 1, False)],
)
def test_a_gain_must_be_more_than_chance(costs, checkpoints, gain):
    assert is_gain(costs, checkpoints) == gain


@pytest.mark.parametrize("ratio", [1, 4])
@pytest.mark.slow
def test_the_network_decides_only_in_the_kinds_of_cloud_that_it_is_open_in(ratio):
    (world,), info = worlds(1, 0, ratio), PolicyInfo("placement", 3, COST_FEATURES, "test", 0, {})
    contrary = Network(CHEAPEST_WEIGHTS, 1.0, initial_weights(-CHEAPEST_WEIGHTS, np.random.default_rng(0)))
    policy = Policy(export(contrary.open_in([Kind(True, False)]), BY_AGE, info), "test")
    ours_kwh, rule_kwh = (simulate(world, one).energy_kwh for one in (policy, "cheapest"))
    assert ours_kwh > 1.1 * rule_kwh if ratio > 1 else ours_kwh == pytest.approx(rule_kwh)


def test_refusing_work_never_pays():
    (world,) = worlds(1, 0)
    served = simulate(world, "efficient")
    lazy = replace(served, energy_kwh=0.0, host_of=np.full_like(served.host_of, NOWHERE))
    assert cost(world, lazy, served) > cost(world, served, served) == 0


def test_training_validation_and_held_back_days_are_apart(tmp_path):
    trace = save_trace(tmp_path / "t.csv", [(t, 1, 1 + (t >= 500) + (t >= 700)) for t in range(1001)])
    episodes = scenario_episodes(Scenario(trace=trace), 5, np.random.default_rng(0))
    assert {n for world in episodes.training for n in world.trace.vcpus} == {1}
    assert {n for _, world in episodes.validation for n in world.trace.vcpus} == {2}
    assert episodes.seen["until_s"] == 700 and len(episodes.cohorts.keys) == 2


def test_a_short_trace_is_refused(tmp_path):
    trace = save_trace(tmp_path / "t.csv", [(0, 5, 1), (9, 5, 1)])
    with pytest.raises(InputError, match=r"t\.csv: too short"):
        scenario_episodes(Scenario(trace=trace), 5, np.random.default_rng(0))


@pytest.mark.parametrize("clouds", ["own trace", "small", pytest.param("usual", marks=pytest.mark.long)])
@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_command_is_seeded_and_writes_what_the_weigher_loads(tmp_path, capsys, monkeypatch, clouds):
    own_trace = clouds == "own trace"
    if clouds == "small":
        monkeypatch.setattr("nova_green_agents.placement.episodes.TRAINING_REQUESTS", 400)
        monkeypatch.setattr("nova_green_agents.placement.episodes.MIN_REQUESTS", 100)
    trace = save_trace(tmp_path / "t.csv", [(60 * t, 900 * (t % 17), 1 + t % 16) for t in range(600)])
    flags = ["--quick", "--seed", "3", "-f", "json", *(["--trace", str(trace)] if own_trace else [])]
    for name in ("a.onnx", "b.onnx"):
        assert main(["train", "placement", "--out", str(tmp_path / name), *flags]) == 0
        table = json.loads(capsys.readouterr().out)
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    info = load_policy(tmp_path / "a.onnx", "placement").info
    assert (info.seed, info.validation["table"]) == (3, table)
    assert info.scenario == ("mixed-fleet, t.csv" if own_trace else "random clouds")
    assert np.mean([row["energy_ratio"] for row in table]) < 1.02
