"""Curves for many hosts at once, each completed from the others as the controller does it."""

from collections import defaultdict
from collections.abc import Mapping

from nova_green.curves.fit import Fit
from nova_green.curves.peers import MAX_PEERS, Completed, complete


def complete_all(fits: Mapping[str, Fit], models: Mapping[str, str], scope: str) -> dict[str, Completed]:
    """For each host that has a curve. One that is not in `models`, or has "" there, names no model."""
    measured = {host: fit.measured for host, fit in fits.items() if fit.measured}
    widest_first = defaultdict(list)
    for host in sorted(measured, key=lambda host: measured[host].low - measured[host].high):
        widest_first[models.get(host, "")].append(host)
    completed = {}
    for model, hosts in widest_first.items():
        for host in hosts:
            peers = [measured[peer] for peer in hosts[: MAX_PEERS + 1] if peer != host][:MAX_PEERS]
            completed[host] = complete(measured[host], peers, scope, same_model=bool(model))
    return completed
