"""The site as a Gymnasium environment, `nova_green/Site-v0`, alone or in a compiled batch.

An observation is `SITE_FEATURES`, or `FORECAST_FEATURES` with `feature_version=2`. An action is
`SITE_ACTIONS`, and the guards are in place.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from nova_green.core.site.features import MAX_FEATURE
from nova_green.policy.file import KNOWN_FEATURES
from nova_green_sim.jit import compiled, specialised
from nova_green_sim.scenario_file import PARASOL
from nova_green_sim.site import engine
from nova_green_sim.site.engine import ACTION_COUNT, Row
from nova_green_sim.site.episodes import divide
from nova_green_sim.site.reward import Penalties, costs, penalties_of
from nova_green_sim.site.scenario import find_site_scenario
from nova_green_sim.site.setup import load_setup
from nova_green_sim.site.world import State, World

ENV_ID = "nova_green/Site-v0"
# An action's range of -1 to 1 stands for 0 to this. Cooling above 1 is the AC.
ACTION_TOPS = np.array([1.25, 1, 1, 1.25], dtype=np.float32)


@compiled
def step_all(world: World, states: State, proposals: Row, features: Row) -> None:
    for n in range(len(proposals)):
        state = State(
            states.now[n],
            states.hosts[n],
            states.buckets[n],
            states.lanes[n],
            states.entries[n],
            states.due[n],
            states.start_s[n],
            states.host_of[n],
            states.memory[n],
            states.meters[n],
        )
        engine.step(world, state, proposals[n], features[n])


class SiteVectorEnv(VectorEnv):
    """All copies share each episode's weather and jobs, as GreenDRL's baseline needs, and end together."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012  (Gymnasium's own form)

    def __init__(
        self,
        num_envs: int = 1,
        scenario: str = PARASOL,
        episode_days: int = 4,
        penalties: Penalties | None = None,
        feature_version: int = 1,
        **overrides: Any,
    ) -> None:
        """`overrides` are fields of `SiteScenario`."""
        if (features := KNOWN_FEATURES.get(("site", feature_version))) is None:
            raise ValueError(f"version {feature_version} of the site features is unknown")
        found = find_site_scenario(scenario, **overrides)
        self._days = divide(load_setup(found), np.random.default_rng(found.seed))[0]
        self._episode_days, self._penalties = episode_days, penalties or penalties_of(found)
        self.num_envs = num_envs
        self.single_observation_space = Box(-MAX_FEATURE, MAX_FEATURE, (len(features),))
        self.single_action_space = Box(-1, 1, (ACTION_COUNT,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        first = int(self.np_random.integers(len(self._days.days)))
        episode = self._days.episode(first, self._episode_days, self.np_random)
        self.world, state = episode.world, episode.start()
        self._features = np.zeros(self.observation_space.shape or (), dtype=np.float32)
        engine.observe(self.world, state, self._features[0])
        self._features[:], self._slot = self._features[0], 0
        self.states = State._make(np.repeat(part[None], self.num_envs, axis=0) for part in state)
        self._step = specialised(step_all, self.world, self.states, self._features, self._features)
        return self._features.copy(), {}

    @property
    def ended(self) -> bool:
        return self._slot == self.states.meters.shape[1]

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        never = np.zeros(self.num_envs, dtype=bool)
        if self.ended:
            return self.reset()[0], np.zeros(self.num_envs), never, never.copy(), {}
        actions = np.ascontiguousarray(actions, dtype=np.float32)
        if actions.shape != self.action_space.shape or not np.isfinite(actions).all():
            raise ValueError(f"actions must be finite, and of the shape {self.action_space.shape}")
        self._step(self.world, self.states, (actions.clip(-1, 1) + 1) * (ACTION_TOPS / 2), self._features)
        slots, self._slot = slice(self._slot, self._slot + 1), self._slot + 1
        meters = self.states.meters[:, slots]
        rewards = -costs(self.world, meters, slots, self._penalties)[:, 0]
        info = {
            name: meters[name][:, 0].copy() for name in ("it_w", "cooling_w", "inlet_c", "backlog_core_s")
        }
        # A site never ends, so an episode is only ever cut short.
        return self._features.copy(), rewards, never, never | self.ended, info


class SiteEnv(gymnasium.Env):
    def __init__(self, **arguments: Any) -> None:
        """Takes the arguments of `SiteVectorEnv`."""
        self._batch = SiteVectorEnv(1, **arguments)
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._batch.np_random = self.np_random
        return self._batch.reset()[0][0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._batch.ended:
            raise gymnasium.error.ResetNeeded("the episode has ended")
        features, rewards, _, cut, info = self._batch.step([action])
        return features[0], float(rewards[0]), False, bool(cut[0]), {k: float(v[0]) for k, v in info.items()}


gymnasium.register(ENV_ID, f"{__name__}:SiteEnv", vector_entry_point=f"{__name__}:SiteVectorEnv")
