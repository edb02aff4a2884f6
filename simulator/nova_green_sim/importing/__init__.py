"""From a running cloud, or its logs, to a scenario."""
