"""Trainers that learn ONNX policies in the simulator.

The four trainers are `placement`, `queue`, `routing` and `site`. Each has these modules:

- `commands`: its commands. It imports nothing heavy until one of them runs.
- `methods`: the hyperparameters.
- `episodes`: what it trains and validates on.
- `network`: the policy's weights, and their export to ONNX.
- `rollouts`: runs of the policy in the simulator.
- `learner`: the update of the weights.
- `training`: the loop from the first weights to the policy file.

A trainer that follows a paper also has `figures`, which repeats the paper's experiments.
"""

import nova_green  # noqa: F401  (serves the old names of this package too)
