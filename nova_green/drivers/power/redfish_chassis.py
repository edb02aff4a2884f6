"""Which of a BMC's chassis are the server itself, and which hold it or are parts of it.

Links alone do not tell. The riser cards and GPUs of an NVIDIA GB200 link to its system as its tray does.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from nova_green.drivers.parts import names_a_part
from nova_green.drivers.power.redfish_http import dig, last_part, link, links
from nova_green.drivers.power.redfish_pages import Memory, Pages
from nova_green.drivers.power.redfish_session import ROOT

SENSOR_LINKS = ("Power", "Thermal", "EnvironmentMetrics", "ThermalSubsystem", "PowerSubsystem", "Sensors")
MAX_CHASSIS = 128
MAX_LINKS = 32  # of each kind, in one chassis

# Values of ChassisType. Any other, or none, may be a server's.
BLADES = ("Blade", "Sled", "Cartridge")
SERVERS = (*BLADES, "RackMount", "StandAlone")
BOXES = ("Enclosure", "Shelf", "Drawer")  # these hold one server, or several, or only drives
RACKS = ("Rack", "RackGroup", "Row", "Pod", "ImmersionTank")
PARTS = (
    *("Card", "Component", "Module", "Zone", "Expansion", "Sidecar"),
    *("StorageEnclosure", "IPBasedDrive", "HeatExchanger", "PowerStrip"),
)


class Chassis(NamedTuple):
    id: str
    type: str
    systems: frozenset[str]  # ids, as are the next two
    contains: frozenset[str]
    contained_by: str
    links: dict[str, str]  # to its sensors
    has_own_supplies: bool = True

    def holds(self, other: "Chassis") -> bool:
        return other.id != self.id and (other.id in self.contains or other.contained_by == self.id)


def _summary(path: str, document: dict[str, Any]) -> Chassis:
    def ids(name: str) -> frozenset[str]:
        return frozenset(map(last_part, links(document, "Links", name)[:MAX_LINKS]))

    return Chassis(
        last_part(path),
        str(dig(document, "ChassisType"))[:32],
        ids("ComputerSystems"),
        ids("Contains"),
        last_part(link(document, "Links", "ContainedBy") or ""),
        {name: found for name in SENSOR_LINKS if (found := link(document, name))},
    )


class ChassisFinder:
    def __init__(self, memory: Memory) -> None:
        self._known: dict[str, Chassis] = memory.chassis
        self._listed: list[str] | None = None
        self._of_others: set[str] = set()

    def look_again(self, used: Collection[Chassis]) -> None:
        """The next reading fetches these and the list anew, as a BMC that is starting shows only a part."""
        self._listed = None
        ids = {one.id for one in used}
        for path, one in list(self._known.items()):
            if one.id in ids or not (used or one.type in PARTS):
                del self._known[path]

    def find(
        self, pages: Pages, system_path: str, system: dict[str, Any], other_systems: Sequence[str]
    ) -> tuple[list[Chassis], list[Chassis]]:
        """The server's own chassis, the likeliest first, and then the enclosures that hold it."""
        linked = links(system, "Links", "Chassis")[:MAX_CHASSIS]
        if self._listed is None or not self._known:
            self._listed = pages.listed(pages.get(link(pages.get(ROOT), "Chassis")))[0][:MAX_CHASSIS]
            if linked and not pages.silence:
                pages.failures.clear()  # the list is not needed then
            # An enclosure may name no system, and yet be named by each.
            others = (links(pages.get(path), "Links", "Chassis")[:MAX_LINKS] for path in other_systems[:2])
            self._of_others = {last_part(path) for paths in others for path in paths}
        paths = list({last_part(path): path for path in linked + self._listed}.values())[:MAX_CHASSIS]
        for path in self._known.keys() - paths:
            del self._known[path]
        for path in paths:
            if path not in self._known and (document := pages.get(path)) is not None:
                self._known[path] = _summary(path, document)
        if not linked and len(paths) == 1 and not other_systems:
            linked = paths
        found = [self._known[path] for path in paths if path in self._known]
        return sort_out(found, last_part(system_path), set(map(last_part, linked)), self._of_others)


def sort_out(
    found: Sequence[Chassis], system: str, linked: Collection[str], of_others: Collection[str]
) -> tuple[list[Chassis], list[Chassis]]:
    """`linked` are the ids of the chassis that the system names, and `of_others` those that others name."""

    def may_be_a_server(one: Chassis) -> bool:
        # Cisco's rack servers call their only chassis a Rack.
        holds_only_ours = set(one.systems) == {system} and not one.contains
        return one.type not in PARTS + RACKS or (one.type == "Rack" and holds_only_ours)

    related = [
        one
        for one in found
        if (system in one.systems or (one.id in linked and not one.systems)) and may_be_a_server(one)
    ]
    read = {one.id for one in found}

    def is_enclosure(one: Chassis) -> bool:
        is_shared = len(one.systems) > 1 or (not one.systems and one.id in of_others)
        holds_a_server = any(one.holds(other) and _is_server_in(one, other, system) for other in found)
        beside_a_server = any(other.type in SERVERS and not other.holds(one) for other in related)
        is_the_outer_box = one.type in BOXES and system in one.systems and beside_a_server
        may_hold_one = one.type not in SERVERS and not one.contains <= read
        return is_shared or holds_a_server or is_the_outer_box or may_hold_one

    around = [one for one in related if is_enclosure(one)]
    rest = [one for one in related if one not in around]

    def is_part(one: Chassis) -> bool:
        is_inside = any(other.holds(one) for other in rest)
        is_named_so = len(related) > 1 and names_a_part(one.id)
        return is_inside or is_named_so or (one.type in BOXES and not one.systems and len(found) > 1)

    rest = [one for one in rest if one.links and not is_part(one)]
    own = [one for one in rest if one.systems or one.type in SERVERS] or rest[:1]
    own.sort(key=lambda one: (not one.systems, one.type not in SERVERS))
    # The supplies that a blade lists are those of its enclosure.
    return [one._replace(has_own_supplies=not around and one.type not in BLADES) for one in own], around


def _is_server_in(outer: Chassis, inner: Chassis, system: str) -> bool:
    if inner.type in BLADES:
        return True
    if inner.type in PARTS or not inner.systems or names_a_part(inner.id):
        return False
    # By the standard, only the innermost chassis that holds all of a system links to it.
    return system not in inner.systems or inner.type in SERVERS or outer.type not in SERVERS
