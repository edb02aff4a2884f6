"""Giving each entry the name of its host in Nova. Where that is in doubt, the entry is left out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from nova_green.drivers.power.importing import Entry
from nova_green.formats.text import is_trimmed_name


def with_hosts(entries: Sequence[Entry], nova_hosts: Collection[str] | None) -> list[Entry]:
    """Without Nova's list, the names stay as they are."""
    by_short_name: dict[str, list[str]] = defaultdict(list)
    for host in sorted(nova_hosts or ()):
        by_short_name[_short(host)].append(host)

    def named(entry: Entry) -> Entry:
        # With a slash, `{host}` could name any file as the password that is sent to the row's address.
        if not is_trimmed_name(entry.name) or "/" in entry.name:
            return entry._replace(name=ascii(entry.name[:60]), problem="its name cannot be a host's")
        found = (
            [entry.name] if nova_hosts is None else _hosts_for(entry.name, by_short_name[_short(entry.name)])
        )
        if len(found) == 1:
            return entry._replace(host=found[0])
        problem = (
            f"it could be {' or '.join(found[:3])}" if found else "Nova has no compute host of this name"
        )
        return entry._replace(problem=entry.problem or problem)

    named_entries = list(map(named, entries))
    claims = Counter(entry.host for entry in named_entries if not entry.problem)
    return [
        entry._replace(problem="the source has this host more than once")
        if not entry.problem and claims[entry.host] > 1
        else entry
        for entry in named_entries
    ]


def _hosts_for(name: str, alike: list[str]) -> list[str]:
    """One side may lack the domain. Two different domains are two machines."""
    if name in alike:
        return [name]
    whole = [host for host in alike if host.casefold() == name.casefold().rstrip(".")]
    return whole or [host for host in alike if "." not in host or "." not in name]


def _short(name: str) -> str:
    return name.casefold().partition(".")[0]
