"""The two ways to train: GreenDRL as published, and our own changes to it."""

from dataclasses import dataclass, replace

IMPROVED, GREENDRL = "improved", "greendrl"


@dataclass(frozen=True)
class Method:
    """The defaults are the paper's, with its units turned into shares of its site.

    A checkpoint stores the `repr` of this class, so a run cannot resume after a field is renamed.
    """

    name: str = GREENDRL
    rounds: int = 1500
    traces: int = 1  # in a round
    rollouts: int = 16  # of each trace
    # The length of a trace is exponential, within bounds, and its mean grows over the rounds.
    mean_h: tuple[float, float] = (24.0, 48.0)
    bounds_h: tuple[float, float] = (48.0, 96.0)
    sigmas: tuple[float, ...] = (0.1, 0.06, 0.1, 1.0)  # the first standard deviation of each action's noise
    last_sigma: float = 0.15  # as a share of the first
    clip: float = 0.2
    learning_rates: tuple[float, float] = (1e-3, 1e-3)  # first and last
    steps: int = 8  # of the optimiser, in a round
    step_samples: int = 2048
    discount: float = 1.0
    trace_decay: float = 1.0  # the lambda of generalised advantage estimation
    checks: int = 25  # times that a run is validated and saved
    validation_episodes: int = 48

    @property
    def published(self) -> bool:
        """The paper's features, three actions and RMSProp, with no critic and no charge for the backlog."""
        return self.name == GREENDRL


METHODS = {
    GREENDRL: Method(),
    IMPROVED: Method(
        IMPROVED,
        rounds=2000,
        traces=8,
        rollouts=4,
        mean_h=(24.0, 36.0),
        bounds_h=(24.0, 48.0),
        sigmas=(0.15, 0.03, 0.08, 0.2),
        last_sigma=0.25,
        learning_rates=(2e-3, 5e-5),
        steps=12,
        discount=0.997,
        trace_decay=0.9,
    ),
}


def quick(method: Method) -> Method:
    return replace(method, rounds=8, checks=4, validation_episodes=4)
