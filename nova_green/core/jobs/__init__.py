"""Which waiting jobs start, and where."""
