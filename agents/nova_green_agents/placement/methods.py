"""How much to train a placement policy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingConfig:
    episodes: int = 300
    imitation_steps: int = 1500
    rounds: int = 30
    trials_per_round: int = 24
    rounds_per_check: int = 10


# A scenario's episodes are larger than the random ones, and more alike.
ONE_SCENARIO = TrainingConfig(episodes=100, rounds=40, trials_per_round=24, rounds_per_check=10)
QUICK = TrainingConfig(episodes=8, imitation_steps=500, rounds=2, trials_per_round=3, rounds_per_check=2)
