"""Readers for fleets, traces, logs, weather and time series."""
