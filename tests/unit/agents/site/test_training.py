import json
from dataclasses import replace

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.core.site.features import PAPER_FEATURES
from nova_green.core.site.forecast import FORECAST_FEATURE_VERSION, FORECAST_FEATURES
from nova_green.errors import InputError
from nova_green.policy.file import Policy, PolicyInfo, load_policy
from nova_green_agents.site import checkpoint, training
from nova_green_agents.site.learner import CAPACITY, initial_learner, mean_action, mix_of, run_round
from nova_green_agents.site.methods import GREENDRL, IMPROVED, METHODS, quick
from nova_green_agents.site.network import Actor, export
from nova_green_agents.site.rollouts import Rollouts, advantages, roll_out
from nova_green_sim.site.episodes import Episode
from nova_green_sim.site.reward import Penalties
from nova_green_sim.site.scenario import SiteScenario
from nova_green_sim.workers import Workers
from tests.support.sites import busy_world

INFO = PolicyInfo("site", FORECAST_FEATURE_VERSION, FORECAST_FEATURES, "test", 0, {})


@pytest.fixture(scope="module")
def episode():
    world = busy_world(days=6, hosts=16)
    return Episode(world, world.sky)


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.slow
def test_the_file_the_rollouts_and_the_gradient_use_one_network(method, episode):
    rng, mix = np.random.default_rng(0), mix_of(method)
    actor = Actor._make(
        rng.normal(0, 0.2, part.shape) for part in initial_learner(method, rng).actor
    ).as_numpy()
    rollouts = roll_out(episode, 100, actor, mix, np.zeros((1, 200, 4), np.float32), Penalties())
    features, actions = rollouts.features[:-1, 0], rollouts.actions[:, 0]
    np.testing.assert_allclose(
        Policy(export(actor, mix, INFO), "test").score(features), actions @ mix, atol=1e-4
    )
    np.testing.assert_allclose(mean_action(actor, features), actions, atol=1e-4)


def test_the_papers_advantage_is_the_return_less_the_mean_of_the_rollouts():
    rollouts = Rollouts(
        None, np.arange(8.0).reshape(4, 2) ** 2, None, None, np.array([[1.0, 3], [2, 2], [0, 4]])
    )
    assert advantages(rollouts, np.zeros((4, 2)), METHODS[GREENDRL]).tolist() == [[3, -3], [2, -2], [2, -2]]


# CPUs round differently, so one seed gives another run on each. These settings pass by a wide margin on
# any seed: in so short a run, the paper's method needs all its rollouts and its first, wide exploration.
@pytest.mark.parametrize(
    ("name", "changes"),
    [(GREENDRL, {"last_sigma": 1.0}), (IMPROVED, {"rollouts": 8, "steps": 4})],
    ids=[GREENDRL, IMPROVED],
)
@pytest.mark.slow
@pytest.mark.long
def test_learning_lowers_the_cost(name, changes, episode, tmp_path):
    method = replace(METHODS[name], rounds=150, traces=1, bounds_h=(24.0, 24.0), step_samples=256, **changes)
    config, rng = training.TrainingConfig(SiteScenario(), True, method, tmp_path), np.random.default_rng(0)
    learner = initial_learner(method, rng)
    # Both start with far too many hosts awake.
    learner.actor.offset[CAPACITY] += 0.45
    before = training.validation_cost(config, learner.actor, [episode])
    for done in range(method.rounds):
        learner = run_round(learner, lambda *_: episode, Penalties(), method, done / method.rounds, rng)
    assert training.validation_cost(config, learner.actor, [episode]) < 0.95 * before
    sees_more = learner.actor.first[len(PAPER_FEATURES) :].any() or learner.actor.direct.any()
    assert sees_more == (name == IMPROVED)


@pytest.mark.slow
@pytest.mark.long
def test_a_resumed_run_ends_as_an_unbroken_one_does(tmp_path, monkeypatch):
    config = training.TrainingConfig(
        SiteScenario(hosts=8), True, quick(METHODS[IMPROVED]), tmp_path / "a", resume=True
    )
    unbroken, save, rounds = training.one_run(replace(config, out=tmp_path / "b"), 1), checkpoint.save, []

    def save_and_stop(path, run, progress):
        save(path, run, progress)
        rounds.append(progress.rounds)
        if progress.rounds == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        training.one_run(config, 1)
    resumed = training.one_run(config, 1)
    assert rounds == [2, 4, 6, 8]
    assert all(map(np.array_equal, resumed.learner.actor, unbroken.learner.actor))
    assert resumed.best_cost == unbroken.best_cost

    with pytest.raises(InputError, match="other inputs or options"):
        training.one_run(replace(config, scenario=SiteScenario(hosts=8, solar_kw=1)), 1)
    with pytest.raises(InputError, match="give --resume"):
        training.train(replace(config, resume=False), Workers())
    config.checkpoint(1).write_bytes(config.checkpoint(1).read_bytes()[:999])
    with pytest.raises(InputError, match="not a checkpoint"):
        training.one_run(config, 1)


@pytest.mark.slow
def test_the_command_gives_the_same_file_for_the_same_seed(tmp_path, capfd):
    for name in "ab":
        assert (
            main(["train", "site", "--quick", "--seed", "3", "--out", str(tmp_path / name), "-f", "json"])
            == 0
        )
        out, err = capfd.readouterr()
    assert [row["policy"] for row in json.loads(out)] == ["fifo", "solar-rule", "learned"]
    assert "Run 2, round 8 of 8" in err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert load_policy(tmp_path / "a", "site").info.seed == 3
