"""The actors. Each scores one candidate at a time, so that none is tied to a number of sites or hosts.

score = x . direct + relu(x @ hidden + bias) . output
"""

from typing import Any, NamedTuple

import numpy as np

from nova_green.core.jobs.routing import ROUTING_FEATURE_COUNT
from nova_green.core.placement.features import FEATURE_COUNT
from nova_green.policy.file import PolicyInfo
from nova_green_agents.export import scorer_model

ROUTING_UNITS, PLACEMENT_UNITS = 32, 16
CONSTANT = 1e-4
LEAST_SPREAD = 0.1  # or a feature that hardly varies in training would swamp the rest where it does


class Actor(NamedTuple):
    direct: Any  # [feature]
    hidden: Any  # [feature, unit]
    bias: Any  # [unit]
    output: Any  # [unit]


class Actors(NamedTuple):
    routing: Actor
    placement: Actor  # what the local actors have in common, so that each learns from the others' tasks
    own: Any  # [site, feature]: what each adds to `placement.direct`

    def local(self, site: int) -> Actor:
        return self.placement._replace(direct=self.placement.direct + self.own[site])


class Scale(NamedTuple):
    """Learning is far quicker on features of like spread. The files take the features as they are."""

    mean: Any  # [feature]
    spread: Any

    @classmethod
    def of(cls, rows: Any) -> "Scale":
        """A feature that never varies, such as `overcommit`, gets no weight rather than a random one."""
        spread = rows.std(axis=0)
        return cls(rows.mean(axis=0), np.where(spread > CONSTANT, np.maximum(spread, LEAST_SPREAD), np.inf))

    def standard(self, rows: Any) -> Any:
        return (rows - self.mean) / self.spread

    def raw(self, actor: Actor) -> Actor:
        """An actor that ranks raw features as this one ranks standard features."""
        hidden = actor.hidden / self.spread[:, None]
        return Actor(actor.direct / self.spread, hidden, actor.bias - self.mean @ hidden, actor.output)


def raw_actors(actors: Actors, routing: Scale, placement: Scale) -> Actors:
    return Actors(routing.raw(actors.routing), placement.raw(actors.placement), actors.own / placement.spread)


def initial_actors(sites: int, rng: np.random.Generator) -> Actors:
    """They choose at random."""

    def actor(features: int, units: int) -> Actor:
        hidden = rng.normal(0, features**-0.5, (features, units))
        parts = np.zeros(features), hidden, np.zeros(units), np.zeros(units)
        return Actor._make(part.astype(np.float32) for part in parts)

    own = np.zeros((sites, FEATURE_COUNT), np.float32)
    return Actors(actor(ROUTING_FEATURE_COUNT, ROUTING_UNITS), actor(FEATURE_COUNT, PLACEMENT_UNITS), own)


def export(actor: Actor, info: PolicyInfo) -> bytes:
    return scorer_model(actor, info, "candidates")
