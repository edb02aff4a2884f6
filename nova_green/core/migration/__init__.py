"""Which servers should move, and when."""
