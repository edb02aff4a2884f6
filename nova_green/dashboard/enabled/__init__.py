"""The files that an operator copies to the directory `local/enabled` of Horizon."""
