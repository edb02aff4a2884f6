"""The ways to train the actors. This module is light, as the command line reads it."""

from dataclasses import dataclass, replace

IMPROVED, PUBLISHED, COMMON_ACTOR = "improved", "published", "common-actor"


@dataclass(frozen=True)
class Method:
    name: str
    common_critic: bool = False  # one critic that sees every site, in place of one for each neighbourhood
    published_reward: bool = False  # equations 14 and 16, in place of each task's cost in hindsight
    rounds: int = 120
    workflows: int = 160  # in an episode
    decisions: int = 256  # learned from in an episode
    exploring: float = 0.3  # the share of tasks from which those are drawn
    learning_rate: float = 0.01
    entropy: float = 0.02  # at the start; it falls to 0
    idle_weight: float = 0.25  # see `rewards.energy_j`
    crowding_weight: float = 0.5  # of the site's load, where a task's usual energy has 1
    energy_weight: float = 0.1  # of all energy, where grid energy has 1
    time_weight: float = 0.3  # of a share of the makespan, where a share of the demand has 1
    validation_workflows: int = 400


METHODS = {
    method.name: method
    for method in (
        Method(IMPROVED),
        Method(PUBLISHED, published_reward=True),
        Method(COMMON_ACTOR, common_critic=True),
    )
}


def quick(method: Method) -> Method:
    return replace(method, rounds=12, workflows=60, validation_workflows=100)
