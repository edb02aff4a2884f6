"""Emptying hosts by live migration."""
