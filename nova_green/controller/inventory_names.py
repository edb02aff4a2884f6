"""Comparing the inventory's names with Nova's."""

from collections.abc import Collection, Iterator, Mapping

from nova_green.conf.mistakes import did_you_mean, likely
from nova_green.controller.cloud.objects import Snapshot
from nova_green.controller.state.host_arrays import managed_hosts
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.base import CycleContext, CycleTask
from nova_green.core.records import Phase
from nova_green.db.notices import INVENTORY, Notice
from nova_green.drivers.power import Bmc

MAX_NAMED = 10


def name_problems(names: Collection[str], snapshot: Snapshot) -> Iterator[str]:
    """`names` are those of the inventory. A host that is not managed need not be among them."""
    listed = snapshot.services.keys() | snapshot.unreachable
    unknown, without_bmc = sorted(set(names) - listed), listed - set(names)
    by_short_name = {_short(host): host for host in sorted(without_bmc)}
    for name in unknown[:MAX_NAMED]:
        meant = by_short_name.get(_short(name)) or likely(name, without_bmc)
        yield f"the inventory has {name}, which Nova does not list{did_you_mean(meant)}"
    if more := unknown[MAX_NAMED:]:
        yield f"the inventory has {len(more)} more names that Nova does not list"
    # With an unknown name about, any host that has no BMC may be the one that was meant.
    if lacking := without_bmc if unknown else without_bmc & managed_hosts(snapshot):
        yield f"the inventory has no BMC for {some(lacking)}"


def some(hosts: Collection[str]) -> str:
    more = f" and {len(hosts) - MAX_NAMED} more" if len(hosts) > MAX_NAMED else ""
    return ", ".join(sorted(hosts)[:MAX_NAMED]) + more


class InventoryCheck(CycleTask):
    """This stops nothing, because a host may be taken out of Nova before it is taken out of the file."""

    def __init__(self, store: LeaderStore, bmcs: Mapping[str, Bmc], options: Mapping[str, object]) -> None:
        """`options` is [green_activation]."""
        self._store, self._bmcs, self._options = store, bmcs, options
        self._compared: object = None
        self._of_names: list[Notice] = []
        self.notices: list[Notice] = []

    def prepare(self, context: CycleContext) -> None:
        snapshot = context.statuses.snapshot
        names = set(self._bmcs) if self._options["inventory"] else None
        compared = names, set(snapshot.services), snapshot.unreachable, managed_hosts(snapshot)
        if compared != self._compared:
            problems = () if names is None else name_problems(names, snapshot)
            self._compared, self._of_names = compared, [Notice(INVENTORY, text) for text in problems]
        records = list(self._store.records.values())
        stranded = [one.host for one in records if one.phase == Phase.ASLEEP and one.host not in self._bmcs]
        failure = Notice(INVENTORY, f"nothing can wake {some(stranded)}, for lack of a BMC", is_failure=True)
        self.notices = [failure, *self._of_names] if stranded else self._of_names


def _short(name: str) -> str:
    return name.partition(".")[0].lower()
