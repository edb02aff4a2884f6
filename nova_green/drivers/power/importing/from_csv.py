"""A table of hosts and their BMCs' addresses, such as NetBox's export of its devices."""

import contextlib
import ipaddress
from pathlib import Path

from nova_green.drivers.power.importing import Entry
from nova_green.errors import InputError
from nova_green.formats.choices import Choices
from nova_green.formats.columns import with_advice
from nova_green.formats.delimited import NoHeader, Table, by_patterns, find_header
from nova_green.formats.notes import tell
from nova_green.formats.titles import normalise, pattern_of

BMC = "(bmc|oob|out_of_band|ipmi|redfish|idrac|ilo)"
# The likeliest titles come first. NetBox's "IP Address" and "Primary IP" are not the BMC's.
TITLES = {
    "host": ("host|host_?name", "name|device|device_name|server|node"),
    "address": (f"{BMC}(_ip)?(_address|_url|_host)?", "address"),
    "driver": (f"({BMC}_)?(driver|protocol)",),
    "username": (f"({BMC}_)?(user|user_?name)",),
    "system_id": ("(redfish_)?system_id",),
}
NEEDED = ("host", "address")
NO_VALUE = ("", "-", "\u2014")


def read_csv(path: Path, choices: Choices, driver: str | None) -> list[Entry]:
    """`driver` is for the rows that name none."""
    choices.allow(path, [f"{key}.column" for key in TITLES])
    patterns = {
        key: pattern_of(named) if (named := choices.get(f"{key}.column")) else "|".join(TITLES[key])
        for key in NEEDED
    }
    try:
        table = find_header(path, [NEEDED], by_patterns(patterns), "columns such as Name and OOB IP")
    except NoHeader as error:
        raise with_advice(error, choices) from None
    columns = {key: column for key in TITLES if (column := _column(table, key, choices))}
    tell(path, "read " + ", ".join(f"{table.title(column)!r} as {key}" for key, column in columns.items()))
    driver = driver or ("ipmi" if normalise(columns["address"]).startswith("ipmi") else "redfish")
    rows = zip(*map(table.names, columns.values()), strict=True)
    return [
        _entry(
            line, {key: cell for key, cell in zip(columns, row, strict=True) if cell not in NO_VALUE}, driver
        )
        for line, row in zip(table.lines, rows, strict=True)
    ]


def _column(table: Table, key: str, choices: Choices) -> str | None:
    if named := choices.get(f"{key}.column"):
        return table.column_named(named)
    found = next(filter(None, map(table.matching, TITLES[key])), [])
    if len(found) > 1:
        advice = choices.flag(f"{key}.column", "NAME")
        raise InputError(f"{table.path}: both {found[0]} and {found[1]} could be the {key}: give {advice}")
    return found[0] if found else None


def _entry(line: int, cells: dict[str, str], driver: str) -> Entry:
    if not (name := cells.pop("host", "")):
        return Entry(f"row {line}", {}, "it has no name")
    if "address" not in cells:
        return Entry(name, {}, "it has no BMC address")
    cells["driver"] = cells.get("driver", driver).lower()
    if cells["driver"] not in ("redfish", "ipmi"):
        return Entry(name, {}, "its driver is neither redfish nor ipmi")
    with contextlib.suppress(ValueError):  # NetBox adds the length of the network's prefix
        cells["address"] = str(ipaddress.ip_interface(cells["address"]).ip)
    return Entry(name, cells)
