"""The panels of the Admin dashboard, one in each module."""
