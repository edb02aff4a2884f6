"""The ways in which the value of each size of a pool can be estimated."""

MODEL, SARSA, HYBRID = METHODS = "model", "sarsa", "hybrid"
