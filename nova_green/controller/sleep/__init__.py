"""Putting empty hosts to sleep, and waking them."""
