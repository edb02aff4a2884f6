"""Load, watts, firmware and guests of hosts, from a Prometheus that the operator already runs."""
