"""The controller's tables and their migrations."""
