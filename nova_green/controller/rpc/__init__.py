"""Receiving the reports of samplers and schedulers."""
