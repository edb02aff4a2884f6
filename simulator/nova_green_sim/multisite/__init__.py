"""Workflows on several sites, each with its own sun (Jayanetti et al.)."""
