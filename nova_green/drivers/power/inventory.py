"""The inventory file, which says how to reach each host's BMC. See docs/admin/bmc.md."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from nova_green.drivers import loader
from nova_green.drivers.power import Bmc, BmcError
from nova_green.formats import toml, validate

VERSION = 1
PASSWORD_KEYS = loader.secret_keys("password")


def load_inventory(path: Path) -> dict[str, Bmc]:
    """By Nova's name for the host. No BMC is contacted."""
    return toml.read_toml(path, VERSION, lambda document: _build(document, path.absolute().parent))


def _build(document: dict[str, Any], folder: Path) -> dict[str, Bmc]:
    validate.check_keys(document, ("version", "defaults", "hosts"))
    defaults, hosts = document.get("defaults", {}), document.get("hosts", {})
    if not (isinstance(defaults, dict) and isinstance(hosts, dict)):
        raise ValueError('write [defaults] and [hosts."NAME"], each in single brackets')
    drivers = loader.installed("nova_green.power")
    bmcs: dict[str, Bmc] = {}
    owners: dict[Hashable, str] = {}
    with validate.place("[defaults]"):
        validate.check_keys(defaults, set().union(*map(loader.driver_keys, drivers.values())))
    for host, entry in hosts.items():
        with validate.place(f"host {host!r}"):
            bmc = bmcs[host] = _build_bmc(entry, defaults, drivers, folder)
            if bmc.endpoint is not None and owners.setdefault(bmc.endpoint, host) != host:
                raise ValueError(f"it has the same BMC as {owners[bmc.endpoint]!r}")
    return bmcs


def _build_bmc(entry: Any, defaults: dict[str, Any], drivers: Mapping[str, Any], folder: Path) -> Bmc:
    if not isinstance(entry, dict) or any(isinstance(value, dict) for value in entry.values()):
        raise ValueError('write each host as [hosts."NAME"], with the quotes if the name has dots')
    name = validate.choice("driver", entry.get("driver", defaults.get("driver")), drivers)
    validate.check_keys(entry, loader.driver_keys(drivers[name]))
    if entry.keys() & PASSWORD_KEYS:
        defaults = {key: value for key, value in defaults.items() if key not in PASSWORD_KEYS}
    return loader.build_driver(name, drivers[name], defaults | entry, folder, BmcError)
