"""The actor: one small network that scores each row, and its export to ONNX."""

import numpy as np

from nova_green.policy.file import PolicyInfo
from nova_green_agents import scorer
from nova_green_agents.export import scorer_model
from nova_green_agents.scorer import Weights

UNITS = 32


def initial_weights(features: int, rng: np.random.Generator) -> Weights:
    """Weights that give every row the same score."""
    return scorer.initialise(np.zeros(features), UNITS, rng)


def export(actor: Weights, info: PolicyInfo) -> bytes:
    return scorer_model(actor, info, "choices")
