"""The nova-green-controller service."""
