"""Which of Nova's hosts a series belongs to: by the operator's file, a label, or a serial number."""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from nova_green.core.sleep.bmc_identity import keys_of
from nova_green.formats.delimited import read_table
from nova_green.prometheus import presets
from nova_green.prometheus.client import Labels
from nova_green.prometheus.promql import LOOKBACK_S, PART, in_parts, latest

NAME_LABELS = ("instance", "hostname", "host", "nodename", "node", "node_name", "server", "fqdn")
SERIAL_LABELS = ("serial", "serial_number", "sku")  # Dell's service tag is the SKU in Redfish

Value = TypeVar("Value")


def read_names(path: Path) -> dict[str, str]:
    """Nova's host for each name, address or serial number that a series may have."""
    table = read_table(path, ("name", "host"))
    names: dict[str, str] = {}
    for row, (name, host) in enumerate(zip(table.names("name"), table.names("host"), strict=True)):
        if not (name and host):
            raise table.error(row, "it needs both a name and a host")
        if not (name + host).isprintable():
            raise table.error(row, "it has a character that cannot be printed, and so would match nothing")
        if names.setdefault(name.casefold(), host.casefold()) != host.casefold():
            raise table.error(row, f"{name[:80]!r} is given to two hosts")
    return names


def facts_query(within_s: float = LOOKBACK_S) -> str:
    """For the series whose labels tie addresses and serial numbers to names."""
    metrics = presets.FIRMWARE, presets.UNAME, *presets.BMC_INFO
    return in_parts({metric: latest(metric, within_s) for metric in metrics})


def address_of(name: str) -> str:
    """Without a scheme, a port or a path."""
    name = re.sub(r"^[a-z]+://", "", name.strip().casefold()).partition("/")[0]
    if name.startswith("["):
        return name[1:].partition("]")[0]
    return (name.partition(":")[0] if name.count(":") == 1 else name).rstrip(".")


class Matcher:
    """`hosts` has each host's hypervisor_hostname, and `facts` are the results of `facts_query`."""

    def __init__(
        self, hosts: Mapping[str, str], facts: Iterable[Labels], label: str | None, names: Mapping[str, str]
    ) -> None:
        self._labels, self._names = (label,) if label else NAME_LABELS, names
        self._is_label_given = bool(label)
        self._unmatched: dict[str, None] = {}
        self._exact: dict[str, set[str]] = defaultdict(set)
        self._by_first_part: dict[str, set[str]] = defaultdict(set)
        self._without_domain: dict[str, set[str]] = defaultdict(set)
        for host, hypervisor in hosts.items():
            own = {name.casefold().rstrip(".") for name in (host, hypervisor) if name}
            for name in own:
                self._exact[name].add(host)
                self._by_first_part[_first_part(name)].add(host)
                if not any("." in one for one in own):
                    self._without_domain[name].add(host)

        self._nodenames: dict[str, set[str]] = defaultdict(set)
        self._bmc_serials: dict[str, set[str]] = defaultdict(set)
        self._by_serial: dict[bytes | str, set[str]] = defaultdict(set)
        self.firmware: list[Labels] = []
        for labels in facts:
            instance = labels.get("instance", "")
            if labels.get(PART) == presets.FIRMWARE:
                self.firmware.append(labels)
            elif instance and labels.get(PART) == presets.UNAME:
                for key in _machine_keys(instance):
                    self._nodenames[key].add(labels.get("nodename", ""))
            elif instance:
                self._bmc_serials[instance] |= _serials_in(labels)
        owners = [(labels, self.candidates(labels)) for labels in self.firmware]
        for labels, found in owners:
            for serial in keys_of(None, labels.get("product_serial")):
                self._by_serial[serial] |= found

    @property
    def unmatched(self) -> list[str]:
        return sorted(self._unmatched)

    def note(self, text: str) -> None:
        self._unmatched[text] = None

    def candidates(self, labels: Labels) -> set[str]:
        """Every host that the series could belong to."""
        values = [labels[name] for name in self._labels if labels.get(name)]
        instance = labels.get("instance", "")
        serials = _serials_in(labels) | self._bmc_serials.get(instance, set())
        for keys in ([one.casefold() for one in values], map(address_of, values), serials):
            if given := [self._names[key] for key in keys if key in self._names]:
                return set().union(*map(self._named, given))
        if not self._is_label_given:
            known = (self._nodenames[key] for key in _machine_keys(instance) if key in self._nodenames)
            values += next(known, ())
        by_serial = (self._by_serial.get(key, ()) for serial in serials for key in keys_of(None, serial))
        return set().union(*(self._named(address_of(value)) for value in values), *by_serial)

    def assign(self, what: str, series: Iterable[tuple[Labels, Value]]) -> dict[str, list[Value] | None]:
        """The values of each host that has any. It has None if one of them may be another host's."""
        found: dict[str, list[Value]] = defaultdict(list)
        doubtful: set[str] = set()
        for labels, value in series:
            hosts = self.candidates(labels)
            if len(hosts) == 1:
                found[hosts.pop()].append(value)
                continue
            doubtful |= hosts
            cause = f"could be {' or '.join(sorted(hosts)[:5])}" if hosts else "is none of Nova's hosts"
            self.note(f"{what}: {self._shown(labels)} {cause}")
        return {**found, **dict.fromkeys(doubtful)}

    def _named(self, name: str) -> set[str]:
        if name == (first := _first_part(name)):
            return self._by_first_part.get(name, set())
        # Two domains may each have a compute1, so a domain is dropped only if Nova knows none.
        return self._exact.get(name) or self._without_domain.get(first, set())

    def _shown(self, labels: Labels) -> str:
        names = [name for name in (*self._labels, "instance") if name in labels] or sorted(labels)[:3]
        return "{" + ", ".join(f"{name}={labels[name][:80]!r}" for name in dict.fromkeys(names)) + "}"


def _serials_in(labels: Labels) -> set[str]:
    return {labels[name].strip().casefold() for name in SERIAL_LABELS if labels.get(name)}


def _ip(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name) if name[-1:].isdigit() or ":" in name else None
    except ValueError:
        return None


def _first_part(name: str) -> str:
    return name if "." not in name or _ip(name) else name.partition(".")[0]


def _machine_keys(instance: str) -> tuple[str, ...]:
    """Exporters at one address are on one machine, unless it is the address that every machine has."""
    address = address_of(instance)
    is_local = address in ("", "localhost") or (
        (ip := _ip(address)) and (ip.is_loopback or ip.is_unspecified)
    )
    return (instance,) if is_local else (instance, address)


def model_in(firmware: Labels) -> str | None:
    words = f"{firmware.get('system_vendor', '')} {firmware.get('product_name', '')}".split()
    return " ".join(words)[:255] or None
