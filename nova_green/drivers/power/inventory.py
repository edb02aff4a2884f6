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


def load_inventory(path: Path) -> dict[str, Bmc]:
    """By Nova's name for the host. No BMC is contacted."""
    return toml.read_toml(path, VERSION, lambda document: _build(document, path.absolute().parent))


def _build(document: dict[str, Any], folder: Path) -> dict[str, Bmc]:
    validate.check(document, INVENTORY)
    defaults, hosts = document.get("defaults", {}), document.get("hosts", {})
    drivers = loader.installed("nova_green.power")
    bmcs: dict[str, Bmc] = {}
    owners: dict[Hashable, str] = {}
    with validate.place("[defaults]"):
        keys = {key for driver in drivers.values() for key in loader.driver_keys(driver)}
        validate.check(defaults, schema.only_keys(sorted(keys)))
    for host, entry in hosts.items():
        with validate.place(f"host {host!r}"):
            bmc = bmcs[host] = _build_bmc(entry, defaults, drivers, folder)
            if bmc.endpoint is not None and owners.setdefault(bmc.endpoint, host) != host:
                raise ValueError(f"it has the same BMC as {owners[bmc.endpoint]!r}")
    return bmcs


def _build_bmc(entry: Any, defaults: dict[str, Any], drivers: Mapping[str, Any], folder: Path) -> Bmc:
    validate.check(entry, HOST)
    name = entry.get("driver", defaults.get("driver"))
    driver = loader.chosen_driver(drivers, name, entry, ours=())
    if entry.keys() & PASSWORD_KEYS:
        defaults = {key: value for key, value in defaults.items() if key not in PASSWORD_KEYS}
    return loader.build_driver(name, driver, defaults | entry, folder, BmcError)
