"""Tests that follow a server through Nova and nova-green."""
