"""The clipped loss of proximal policy optimisation, or PPO (Schulman et al. 2017)."""

from typing import Any

import jax.numpy as jnp


def clipped_objective(ratio: Any, advantage: Any, clip: float) -> Any:
    """Equation 7 of the paper, for each action. The loss is its negative.

    `ratio` is the action's probability under the new weights, divided by its probability in the rollout.
    Moving it further than `clip` from 1 gains nothing, which keeps each update small.
    """
    return jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)
