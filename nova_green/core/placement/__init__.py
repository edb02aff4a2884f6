"""Which host should take a server."""
