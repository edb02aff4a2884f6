"""Training of the queue policy, by advantage actor-critic (Chen, Hu and Min)."""
