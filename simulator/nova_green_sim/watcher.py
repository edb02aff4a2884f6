"""The baseline for host sleep: the rule of OpenStack Watcher's `saving_energy` strategy."""

import numpy as np

from nova_green.core.activation import Fleet, Plan


def watcher_plan(fleet: Fleet, spare_pct: float, rng: np.random.Generator) -> Plan:
    """Keep a share of the busy hosts, and at least one, on and empty. Which ones is left to chance."""
    busy = fleet.capacity.used.any(axis=1)
    idle = fleet.awake & ~busy
    # A host that is booting is powered on, so Watcher counts it as a spare.
    surplus = int((idle | fleet.waking).sum()) - max(1, int(busy.sum() * spare_pct / 100))
    if not surplus:
        return Plan({}, {}, {})
    among = np.flatnonzero(idle if surplus > 0 else fleet.asleep)
    chosen = dict.fromkeys(rng.permutation(among)[: abs(surplus)].tolist(), "Watcher's rule")
    return Plan({}, chosen, {}) if surplus > 0 else Plan(chosen, {}, {})
