"""Runs the policy of each site: reads its signals, sets its cooling, and asks for hosts to be awake."""
