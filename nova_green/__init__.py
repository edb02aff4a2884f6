"""Energy-aware scheduling for an unpatched OpenStack Nova."""
