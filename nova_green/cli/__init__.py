"""The nova-green command."""
