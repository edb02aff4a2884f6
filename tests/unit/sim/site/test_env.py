import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from nova_green.core.site.forecast import FORECAST_FEATURES
from nova_green_sim.site.env import ENV_ID
from nova_green_sim.site.episodes import divide
from nova_green_sim.site.scenario import TEST_DAYS, SiteScenario
from nova_green_sim.site.setup import load_setup


@pytest.fixture(scope="module")
def env():
    return gymnasium.make(ENV_ID, episode_days=1)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_environment_passes_gymnasiums_checker(env):
    check_env(env.unwrapped, skip_render_check=True)


def test_each_copy_in_a_batch_runs_as_a_single_environment_does(env):
    batch = gymnasium.make_vec(ENV_ID, 3, episode_days=1)
    actions = np.random.default_rng(0).uniform(-1, 1, (288, 3, 4)).astype(np.float32)
    np.testing.assert_array_equal(batch.reset(seed=4)[0][2], env.reset(seed=4)[0])
    totals = np.zeros(3)
    for slot, action in enumerate(actions, 1):
        seen, rewards, ended, cut, _ = batch.step(action)
        single = env.step(action[2])
        np.testing.assert_array_equal(seen[2], single[0])
        assert single[1:4] == (rewards[2], False, slot == 288)
        assert (ended.any(), cut.all()) == (False, slot == 288)
        totals += rewards
    assert len(set(totals)) == 3
    assert (totals < 0).all()
    assert not batch.step(actions[0])[1].any(), "the step after the last starts a new episode"


def test_an_action_that_is_not_finite_is_refused(env):
    env.reset(seed=0)
    with pytest.raises(ValueError, match="finite"):
        env.unwrapped.step(np.full(4, np.nan))


def test_training_validation_and_test_days_are_apart():
    setup = load_setup(SiteScenario())
    training, validation = divide(setup, np.random.default_rng(0))
    dates = [f"{setup.dates[day]:%m-%d}" for day in training.days + validation.days]
    assert len(set(dates)) == len(dates) == 365 - len(TEST_DAYS)
    assert not TEST_DAYS.keys() & dates
    trained, validated, tested = (
        set(np.concatenate([day.run_s for day in days]).round(9)) - {1.0}
        for days in (training.jobs, validation.jobs, [setup.job_days[5]])
    )
    assert not trained & tested
    assert not trained & validated


def test_version_2_of_the_features_adds_the_forecast(env):
    seen = gymnasium.make(ENV_ID, episode_days=1, feature_version=2, synthetic_forecast=True).reset(seed=1)[0]
    assert seen[FORECAST_FEATURES.index("has_solar_forecast")] == 1
    np.testing.assert_array_equal(seen[:44], env.reset(seed=1)[0])
