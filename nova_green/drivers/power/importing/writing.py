"""Checking the entries as the controller would, and writing those that pass."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nova_green.drivers import loader
from nova_green.drivers.power import BmcError
from nova_green.drivers.power.importing import Entry
from nova_green.drivers.power.inventory import VERSION, build_bmc, load_inventory
from nova_green.errors import InputError
from nova_green.formats.atomic_write import write_output


def checked(entries: Sequence[Entry], shared: Mapping[str, Any], folder: Path) -> list[Entry]:
    """Each entry gains those of the `shared` keys that its driver takes, with its name for `{host}`."""
    drivers = loader.installed("nova_green.power")
    results = list(entries)
    users: dict[Hashable, list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        if entry.problem:
            continue
        if (name := entry.keys["driver"]) not in drivers:
            raise InputError(f"the {name} driver cannot be loaded: install nova-green[controller]")
        taken = loader.driver_keys(drivers[name])
        keys = entry.keys | {
            key: one.replace("{host}", entry.host) for key, one in shared.items() if key in taken
        }
        try:
            users[build_bmc(keys, {}, drivers, folder).endpoint].append(index)
            results[index] = entry._replace(keys=keys)
        except (ValueError, BmcError) as error:
            results[index] = entry._replace(problem=str(error))
    # Nothing tells which of two hosts with one BMC is right.
    for indexes in users.values():
        for index in indexes if len(indexes) > 1 else ():
            other = entries[indexes[0] if index != indexes[0] else indexes[1]]
            results[index] = entries[index]._replace(problem=f"it has the same BMC as {other.name}")
    return results


def inventory_text(tables: Mapping[str, Mapping[str, str]]) -> str:
    """What all the hosts have in common goes under [defaults]."""
    first = next(iter(tables.values()))
    defaults = {
        key: value
        for key, value in first.items()
        if len(tables) > 1 and all(table.get(key) == value for table in tables.values())
    }
    lines = ["# Written by `nova-green inventory import`. See docs/admin/bmc.md.", f"version = {VERSION}"]
    sections = {"defaults": defaults} if defaults else {}
    for host, table in sorted(tables.items()):
        sections[f"hosts.{_quoted(host)}"] = {key: one for key, one in table.items() if key not in defaults}
    for title, table in sections.items():
        lines += ["", f"[{title}]", *(f"{key} = {_quoted(value)}" for key, value in sorted(table.items()))]
    return "\n".join(lines) + "\n"


def write_inventory(path: Path, tables: Mapping[str, Mapping[str, str]]) -> None:
    """A running controller may read `path`, so the text is loaded from another file first."""
    content = inventory_text(tables).encode()
    with tempfile.NamedTemporaryFile(dir=path.resolve().parent, prefix=f".{path.name}.") as trial:
        trial.write(content)
        trial.flush()
        if load_inventory(Path(trial.name)).tables != tables:
            raise InputError(f"{path}: it would not be read as it was meant, and so was not written")
    write_output(path, content, os.stat(path).st_mode & 0o777 if path.exists() else None)


def _quoted(text: str) -> str:
    # JSON's strings are also TOML's, as long as they have no surrogate pair and no DEL.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
