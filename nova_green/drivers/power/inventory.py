"""The inventory file, which says how to reach each host's BMC. See docs/admin/bmc.md."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from nova_green.drivers import loader
from nova_green.drivers.power import Bmc, BmcError
from nova_green.formats import schema, toml, validate

VERSION = 1
PASSWORD_KEYS = loader.secret_keys("password")

INVENTORY = schema.table(
    {"version": schema.ANYTHING, "defaults": schema.TOML_TABLE, "hosts": schema.TOML_TABLE}
)
# A name with dots and no quotes makes a table within the host's table.
HOST = schema.described(
    schema.map_of({"not": {"type": "object"}}),
    'written as [hosts."NAME"], with the quotes if the name has dots',
)


class Inventory(dict[str, Bmc]):
    """The drivers by host, and what the file says of each."""

    def __init__(self, folder: Path = Path()) -> None:
        super().__init__()
        self.folder = folder  # where relative paths start
        self.tables: dict[str, dict[str, Any]] = {}  # with the defaults filled in

    def entry(self, host: str) -> object:
        """Equal in two inventories that would build the same driver for the host."""
        return (self.folder, self.tables[host]) if host in self.tables else None


def load_inventory(path: Path) -> Inventory:
    """By Nova's name for the host. No BMC is contacted."""
    return toml.read_toml(path, VERSION, lambda document: _build(document, path.absolute().parent))


def _build(document: dict[str, Any], folder: Path) -> Inventory:
    validate.check(document, INVENTORY)
    defaults, hosts = document.get("defaults", {}), document.get("hosts", {})
    drivers = loader.installed("nova_green.power")
    bmcs = Inventory(folder)
    owners: dict[Hashable, str] = {}
    with validate.place("[defaults]"):
        keys = {key for driver in drivers.values() for key in loader.driver_keys(driver)}
        validate.check(defaults, schema.only_keys(sorted(keys)))
    for host, entry in hosts.items():
        with validate.place(f"host {host!r}"):
            bmc = bmcs[host] = build_bmc(entry, defaults, drivers, folder)
            bmcs.tables[host] = defaults | entry
            if bmc.endpoint is not None and owners.setdefault(bmc.endpoint, host) != host:
                raise ValueError(f"it has the same BMC as {owners[bmc.endpoint]!r}")
    return bmcs


def build_bmc(entry: Any, defaults: dict[str, Any], drivers: Mapping[str, Any], folder: Path) -> Bmc:
    validate.check(entry, HOST)
    name = entry.get("driver", defaults.get("driver"))
    driver = loader.chosen_driver(drivers, name, entry, ours=())
    if entry.keys() & PASSWORD_KEYS:
        defaults = {key: value for key, value in defaults.items() if key not in PASSWORD_KEYS}
    return loader.build_driver(name, driver, defaults | entry, folder, BmcError)
