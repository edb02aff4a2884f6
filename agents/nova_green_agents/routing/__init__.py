"""A global actor that picks sites, and local actors that pick hosts (Jayanetti et al.)."""
