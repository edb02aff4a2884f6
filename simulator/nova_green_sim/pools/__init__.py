"""Applications that share servers by their utility."""
