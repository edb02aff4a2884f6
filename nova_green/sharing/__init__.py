"""Whose energy it was, and what it cost. These are pure functions on columns of numbers."""
