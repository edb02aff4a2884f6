"""The BMCs in force, which a reload replaces under those who use them."""

import logging
import threading
import time
from collections.abc import Collection, Iterator, Mapping

from nova_green.controller.inventory_names import some
from nova_green.drivers.power import Bmc
from nova_green.drivers.power.inventory import Inventory
from nova_green.errors import InputError

LOG = logging.getLogger(__name__)


class LiveBmcs(Mapping[str, Bmc]):
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._retired: list[tuple[str, Bmc]] = []

    def __getitem__(self, host: str) -> Bmc:
        return self._inventory[host]

    def __iter__(self) -> Iterator[str]:
        return iter(self._inventory)

    def __len__(self) -> int:
        return len(self._inventory)

    def changed_in(self, fresh: Inventory) -> set[str]:
        """The hosts whose entries were added, removed or changed."""
        old = self._inventory
        return {host for host in {*old, *fresh} if old.entry(host) != fresh.entry(host)}

    def replace(self, fresh: Inventory, not_awake: Collection[str]) -> None:
        """Raises, and changes nothing, if a host that may need its BMC to come back would lose it."""
        changed = self.changed_in(fresh)
        if stranded := changed.intersection(not_awake) - fresh.keys():
            raise InputError(
                f"the new inventory has no BMC for {some(stranded)}, and a host that is not awake needs "
                "one: put it back, or wake the host first"
            )
        if moved := changed.intersection(not_awake, self._inventory):
            LOG.warning("These hosts are not awake, and their BMC's entry has changed: %s", some(moved))
        # The others keep their drivers, and so their logins.
        fresh.update({host: self[host] for host in fresh.keys() - changed})
        self._retired += [(host, self[host]) for host in changed.intersection(self._inventory)]
        self._inventory = fresh

    def close_retired(self, busy: Collection[str]) -> None:
        """A step that began before the reload may still use the host's former driver."""
        retired, self._retired = self._retired, [one for one in self._retired if one[0] in busy]
        _close([bmc for host, bmc in retired if host not in busy], wait_s=0)

    def close(self, wait_s: float) -> None:
        """BMCs have few session slots, and keep an abandoned one for a long time."""
        _close([*self.values(), *(bmc for _, bmc in self._retired)], wait_s)


def _close(bmcs: Collection[Bmc], wait_s: float) -> None:
    closers = [threading.Thread(target=bmc.close, daemon=True) for bmc in bmcs]
    for closer in closers:
        closer.start()
    deadline_s = time.monotonic() + wait_s
    for closer in closers:
        closer.join(max(deadline_s - time.monotonic(), 0))
