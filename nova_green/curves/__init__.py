"""Power curves from samples of load and watts."""
