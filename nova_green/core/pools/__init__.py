"""How users' pools share scarce capacity."""
