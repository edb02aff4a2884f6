"""Tempest tests for a cloud that runs nova-green."""
