"""The leader's part of the energy accounts."""
