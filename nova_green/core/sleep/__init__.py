"""Which hosts should sleep, and which should wake."""
