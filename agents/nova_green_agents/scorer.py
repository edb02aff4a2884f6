"""The small network that scores each candidate, in the placement, queue and routing policies.

score = x . direct + relu(x @ hidden + bias) . output
"""

from typing import Any, NamedTuple

import numpy as np


class Weights(NamedTuple):
    """The names of the fields are also the names of the tensors in a policy file."""

    direct: Any  # [feature]
    hidden: Any  # [feature, unit]
    bias: Any  # [unit]
    output: Any  # [unit]

    def as_numpy(self) -> "Weights":
        return Weights._make(np.array(part, dtype=np.float32) for part in self)


def initialise(direct: Any, units: int, rng: np.random.Generator) -> Weights:
    """Weights for the linear score `direct`. The hidden units are random, and add nothing to it yet."""
    features = len(direct)
    hidden = rng.normal(0, features**-0.5, (features, units))
    return Weights(direct, hidden, np.zeros(units), np.zeros(units)).as_numpy()


def forward(weights: Weights, rows: Any) -> Any:
    """The score of each row, in a form that JAX can differentiate."""
    return rows @ weights.direct + hidden_score(weights, rows)


def hidden_score(weights: Weights, rows: Any) -> Any:
    """The part of the score that the hidden units add."""
    # Imported here, so that a worker process that only runs rollouts starts without JAX.
    import jax

    return jax.nn.relu(rows @ weights.hidden + weights.bias) @ weights.output
