"""Training of site policies, after GreenDRL (Zhang et al. 2022)."""
