"""Whether a policy should replace the one in force."""
