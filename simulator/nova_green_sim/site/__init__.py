"""A site with solar power, cooling and deferrable jobs, after GreenDRL (Zhang et al. 2022)."""
