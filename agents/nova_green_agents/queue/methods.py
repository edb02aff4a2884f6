"""The ways to train a queue policy. They share the actor and its optimiser, and differ in the advantage."""

from dataclasses import dataclass, replace

IMPROVED, ACTOR_CRITIC, POLICY_GRADIENT = "improved", "actor-critic", "policy-gradient"
COMPARISON_ROUNDS = 60  # for comparing how fast the methods learn


@dataclass(frozen=True)
class Method:
    name: str
    critic: bool
    paired: bool  # compare a run with others on the same jobs, which cancels the luck of arrivals
    credit: float  # how far a reward reaches back before the critic takes over, in typical durations
    horizon: float = 100.0  # of the discount, in typical durations
    rate: float = 0.02
    entropy: float = 0.02
    rounds: int = 700
    workloads: int = 4  # in a round
    runs: int = 4  # of each workload
    checks: int = 10  # of progress, on validation workloads
    validation_workloads: int = 48


METHODS = {
    IMPROVED: Method(IMPROVED, critic=True, paired=True, credit=3.0),
    # The paper's algorithm 1: the advantage is the error of one step.
    ACTOR_CRITIC: Method(ACTOR_CRITIC, critic=True, paired=False, credit=0.0),
    # Mao et al. 2016, which the paper compares with: returns, less their mean over runs of the same jobs.
    POLICY_GRADIENT: Method(POLICY_GRADIENT, critic=False, paired=True, credit=float("inf")),
}


def quick(method: Method) -> Method:
    return replace(method, rounds=20, checks=4, validation_workloads=8)
