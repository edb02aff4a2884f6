"""The panels of the Project dashboard, one in each module."""
