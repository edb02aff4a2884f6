"""Nova's entry points."""
