"""Hardware drivers, loaded by stevedore."""
