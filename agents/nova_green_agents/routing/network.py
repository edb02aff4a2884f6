"""The actors. Each scores one candidate at a time, so that none is tied to a number of sites or hosts."""

from typing import Any, NamedTuple

import numpy as np

from nova_green.core.jobs.routing import ROUTING_FEATURE_COUNT
from nova_green.core.placement.features import FEATURE_COUNT
from nova_green.policy.file import PolicyInfo
from nova_green_agents import scorer
from nova_green_agents.export import scorer_model
from nova_green_agents.scorer import Weights

ROUTING_UNITS, PLACEMENT_UNITS = 32, 16
CONSTANT_STD = 1e-4  # a feature with a smaller standard deviation counts as constant
# Without this limit, a feature that hardly varies in training would outweigh the rest where it does vary.
MIN_STD = 0.1


class Actors(NamedTuple):
    routing: Weights
    placement: Weights  # what the local actors have in common, so that each learns from the others' tasks
    own: Any  # [site, feature]: what each adds to `placement.direct`

    def local(self, site: int) -> Weights:
        return self.placement._replace(direct=self.placement.direct + self.own[site])


class Scale(NamedTuple):
    """Standardises the features, which makes learning much faster. Policy files take raw features."""

    mean: Any  # [feature]
    std: Any  # the standard deviation

    @classmethod
    def of(cls, rows: Any) -> "Scale":
        """A feature that never varies, such as `overcommit`, gets no weight rather than a random one."""
        std = rows.std(axis=0)
        return cls(rows.mean(axis=0), np.where(std > CONSTANT_STD, np.maximum(std, MIN_STD), np.inf))

    def standard(self, rows: Any) -> Any:
        return (rows - self.mean) / self.std

    def raw(self, actor: Weights) -> Weights:
        """An actor that ranks raw features as this one ranks standard features."""
        hidden = actor.hidden / self.std[:, None]
        return Weights(actor.direct / self.std, hidden, actor.bias - self.mean @ hidden, actor.output)


def raw_actors(actors: Actors, routing: Scale, placement: Scale) -> Actors:
    return Actors(routing.raw(actors.routing), placement.raw(actors.placement), actors.own / placement.std)


def initial_actors(sites: int, rng: np.random.Generator) -> Actors:
    """Actors that choose at random."""

    def actor(features: int, units: int) -> Weights:
        return scorer.initialise(np.zeros(features), units, rng)

    own = np.zeros((sites, FEATURE_COUNT), np.float32)
    return Actors(actor(ROUTING_FEATURE_COUNT, ROUTING_UNITS), actor(FEATURE_COUNT, PLACEMENT_UNITS), own)


def export(actor: Weights, info: PolicyInfo) -> bytes:
    return scorer_model(actor, info, "candidates")
