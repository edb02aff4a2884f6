"""Training of the placement policy."""
