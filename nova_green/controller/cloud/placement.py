"""Reading capacity and use from Placement, in a few calls for the whole cloud."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Set
from typing import Any

from nova_green.controller.cloud.objects import Provider

MICROVERSION = "1.36"

# Placement has no bulk listing of use, but summarises every provider that has one unit of a class to spare.
# A host that is out of the first is usually found by the next.
PROBE_CLASSES = ("MEMORY_MB", "VCPU", "DISK_GB", "PCPU")
MAX_TREES_LISTED_SINGLY = 10

# By root provider and resource class: the amount that is both the inventory's total and its largest unit.
Sizes = Mapping[str, Mapping[str, int]]


class PlacementApi:
    def __init__(self, adapter: Any) -> None:
        """`adapter` is a `Transport` for Placement, or any other keystoneauth Adapter."""
        self._adapter = adapter
        # By provider: the capacities that its inventory was read for, and the inventory.
        self._inventories: dict[str, tuple[dict[str, float], dict[str, Any]]] = {}
        # By root, for hosts that no probe found: the generation and the summary of each provider.
        self._full_trees: dict[str, tuple[dict[str, int], dict[str, Any]]] = {}

    def providers(self, roots: Collection[str], sizes: Sizes | None = None) -> dict[str, Provider]:
        """Without its `sizes`, a provider costs one more call when it is first seen."""
        trees: dict[str, dict[str, Any]] = defaultdict(dict)
        for resource in PROBE_CLASSES:
            if all(root in trees for root in roots):
                break
            candidates = self._get(f"/allocation_candidates?resources={resource}:1")
            for uuid, summary in candidates["provider_summaries"].items():
                trees[summary["root_provider_uuid"]][uuid] = summary
        trees.update(self._summarise_full_trees(set(roots) - trees.keys()))
        return {root: self._add_up(root, trees[root], sizes or {}) for root in roots if root in trees[root]}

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

    def _summarise_full_trees(self, roots: Set[str]) -> dict[str, dict[str, Any]]:
        """The same summaries, for hosts that are out of everything."""
        paths = [f"/resource_providers?in_tree={root}" for root in roots]
        if len(roots) > MAX_TREES_LISTED_SINGLY:
            paths = ["/resource_providers"]
        members: dict[str, dict[str, int]] = defaultdict(dict)
        for path in paths:
            for entry in self._get(path)["resource_providers"]:
                if entry["root_provider_uuid"] in roots:
                    members[entry["root_provider_uuid"]][entry["uuid"]] = entry["generation"]
        trees, kept = {}, {}
        for root, generations in members.items():
            known_generations, tree = self._full_trees.get(root, ({}, {}))
            if generations != known_generations:
                tree = {uuid: self._summarise(uuid) for uuid in generations}
            trees[root] = tree
            # Deleting an allocation changes no generation, but a probe then finds a host that was just full.
            amounts = [one for name, one in tree[root]["resources"].items() if name in PROBE_CLASSES]
            if all(one["used"] == one["capacity"] for one in amounts):
                kept[root] = generations, tree
        self._full_trees = kept
        return trees

    def _summarise(self, uuid: str) -> dict[str, Any]:
        used = self._get(f"/resource_providers/{uuid}/usages")["usages"]
        inventories = self._get(f"/resource_providers/{uuid}/inventories")["inventories"]
        capacities: dict[str, float] = {name: _capacity(inventory) for name, inventory in inventories.items()}
        self._inventories[uuid] = capacities, inventories
        resources = {name: {"capacity": capacities[name], "used": used.get(name, 0)} for name in capacities}
        return {"resources": resources, "traits": self.traits(uuid)}

    def _add_up(self, root: str, summaries: dict[str, Any], sizes: Sizes) -> Provider:
        total: Counter[str] = Counter()
        used: Counter[str] = Counter()
        largest: Counter[str] = Counter()
        cpus = 0
        for uuid, summary in summaries.items():
            for name, inventory in self._inventory(uuid, summary, sizes.get(uuid)).items():
                largest[name] += inventory["max_unit"]
                if name in ("VCPU", "PCPU"):
                    cpus += inventory["total"]
            for name, amounts in summary["resources"].items():
                total[name] += amounts["capacity"]
                used[name] += amounts["used"]
        traits = frozenset(trait for summary in summaries.values() for trait in summary["traits"])
        return Provider(root, cpus, total, used, largest, traits)

    def _inventory(
        self, uuid: str, summary: dict[str, Any], size: Mapping[str, int] | None
    ) -> dict[str, Any]:
        """Summaries lack the total before overcommit, and the largest unit."""
        capacities = {name: amounts["capacity"] for name, amounts in summary["resources"].items()}
        if size is not None:
            # Nova does not list dedicated CPUs, but it neither overcommits nor reserves any.
            totals = {**size, "PCPU": capacities.get("PCPU")}
            if capacities.keys() <= totals.keys():
                return {name: {"total": totals[name], "max_unit": totals[name]} for name in capacities}
        # Devices and custom classes have their own largest unit. It is read again when a capacity changes.
        if uuid not in self._inventories or self._inventories[uuid][0] != capacities:
            read = self._get(f"/resource_providers/{uuid}/inventories")["inventories"] if capacities else {}
            self._inventories[uuid] = capacities, read
        return self._inventories[uuid][1]


def _capacity(inventory: dict[str, Any]) -> int:
    return int((inventory["total"] - inventory["reserved"]) * inventory["allocation_ratio"])
