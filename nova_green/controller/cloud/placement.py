"""Reading capacity and use from Placement, in a few calls for the whole cloud."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

from nova_green.controller.cloud.objects import Provider

MICROVERSION = "1.36"

# Placement has no bulk listing of use, but summarises every provider that has one unit of a class to spare.
# A host that is out of the first is usually found by the next.
PROBE_CLASSES = ("MEMORY_MB", "VCPU", "DISK_GB")


class PlacementApi:
    def __init__(self, adapter: Any) -> None:
        """`adapter` is a `Transport` for Placement, or any other keystoneauth Adapter."""
        self._adapter = adapter
        # By provider: the capacities that its inventory was read for, and the inventory.
        self._inventories: dict[str, tuple[dict[str, float], dict[str, Any]]] = {}

    def providers(self, roots: Collection[str]) -> dict[str, Provider]:
        trees: dict[str, dict[str, Any]] = defaultdict(dict)
        for resource in PROBE_CLASSES:
            if all(root in trees for root in roots):
                break
            candidates = self._get(f"/allocation_candidates?resources={resource}:1")
            for uuid, summary in candidates["provider_summaries"].items():
                trees[summary["root_provider_uuid"]][uuid] = summary
        trees.update({root: self._summarise_tree(root) for root in roots if root not in trees})
        return {root: self._add_up(root, trees[root]) for root in roots if root in trees[root]}

    def consumers(self, root: str) -> list[str] | None:
        """Who holds an allocation anywhere in the tree. None if there is no such tree."""
        tree = self._tree(root)
        held = [self._get(f"/resource_providers/{uuid}/allocations")["allocations"] for uuid in tree]
        return [consumer for allocations in held for consumer in allocations] if tree else None

    def holdings(self, consumer: str) -> set[str]:
        """The providers on which a server or a migration has allocations."""
        return set(self._get(f"/allocations/{consumer}")["allocations"])

    def traits(self, uuid: str) -> list[str]:
        return list(self._get(f"/resource_providers/{uuid}/traits")["traits"])

    def _get(self, path: str) -> Any:
        return self._adapter.get(path, microversion=MICROVERSION, raise_exc=True).json()

    def _tree(self, root: str) -> list[str]:
        return [
            entry["uuid"] for entry in self._get(f"/resource_providers?in_tree={root}")["resource_providers"]
        ]

    def _summarise_tree(self, root: str) -> dict[str, Any]:
        """The same summaries, for a host that is out of everything."""
        summaries = {}
        for uuid in self._tree(root):
            used = self._get(f"/resource_providers/{uuid}/usages")["usages"]
            inventories = self._get(f"/resource_providers/{uuid}/inventories")["inventories"]
            resources = {
                name: {"capacity": _capacity(inventory), "used": used.get(name, 0)}
                for name, inventory in inventories.items()
            }
            summaries[uuid] = {"resources": resources, "traits": self.traits(uuid)}
        return summaries

    def _add_up(self, root: str, summaries: dict[str, Any]) -> Provider:
        total: Counter[str] = Counter()
        used: Counter[str] = Counter()
        largest: Counter[str] = Counter()
        cpus = 0
        for uuid, summary in summaries.items():
            for name, inventory in self._inventory(uuid, summary).items():
                largest[name] += inventory["max_unit"]
                if name in ("VCPU", "PCPU"):
                    cpus += inventory["total"]
            for name, amounts in summary["resources"].items():
                total[name] += amounts["capacity"]
                used[name] += amounts["used"]
        traits = frozenset(trait for summary in summaries.values() for trait in summary["traits"])
        return Provider(root, cpus, total, used, largest, traits)

    def _inventory(self, uuid: str, summary: dict[str, Any]) -> dict[str, Any]:
        """Summaries lack the size before overcommit. It is read again only when a capacity changes."""
        capacities = {name: amounts["capacity"] for name, amounts in summary["resources"].items()}
        if uuid not in self._inventories or self._inventories[uuid][0] != capacities:
            read = self._get(f"/resource_providers/{uuid}/inventories")["inventories"] if capacities else {}
            self._inventories[uuid] = capacities, read
        return self._inventories[uuid][1]


def _capacity(inventory: dict[str, Any]) -> int:
    return int((inventory["total"] - inventory["reserved"]) * inventory["allocation_ratio"])
