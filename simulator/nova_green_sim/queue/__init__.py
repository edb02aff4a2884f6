"""A cluster with three resources, and the jobs that queue for it (Chen, Hu and Min)."""
