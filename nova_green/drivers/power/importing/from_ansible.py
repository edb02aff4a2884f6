"""The BMCs in an Ansible inventory, under the names that Kayobe gives their variables."""

import re
from collections.abc import Sequence
from pathlib import Path

from nova_green.drivers.power.importing import Entry
from nova_green.drivers.power.importing.ansible_files import VAULT, AnsibleInventory, Variables
from nova_green.errors import InputError
from nova_green.formats.notes import doubt

TEMPLATE = re.compile(r"\{[{%#]")


class _NotPlain(Exception):
    pass


def read_ansible(paths: Sequence[Path], group: str, driver: str | None, username: str | None) -> list[Entry]:
    """Without `driver`, a host with a redfish_address uses Redfish. `username` replaces the inventory's."""
    inventory = AnsibleInventory(paths)
    hosts = {host: inventory.variables(host) for host in inventory.hosts if group in inventory.groups(host)}
    if not hosts:
        raise InputError(f"{paths[0]}: the group {group} has no hosts")
    doubt(
        paths[0], "if Bifrost or Ironic also has these BMCs, it will undo each switch: use --from-ironic then"
    )
    return [_entry(host, variables, driver, username) for host, variables in hosts.items()]


def _entry(host: str, variables: Variables, driver: str | None, username: str | None) -> Entry:
    driver = driver or ("redfish" if variables.get("redfish_address") else "ipmi")
    try:
        # A BMC answers both protocols at one address, and to one account.
        kinds = ("redfish", "ipmi") if driver == "redfish" else ("ipmi",)
        if not (address := _plain(variables, *(f"{kind}_address" for kind in kinds))):
            return Entry(host, {}, f"it has no {driver}_address")
        keys = {"driver": driver, "address": address}
        if driver == "redfish":
            keys["system_id"] = _plain(variables, "redfish_system_id")
        elif port := _plain(variables, "ipmi_port"):
            keys["address"] = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        if driver == "ipmi" and _plain(variables, "ipmi_bridging") not in ("", "no", "False"):
            return Entry(host, {}, "it needs IPMI bridging, without which another machine would be switched")
        keys["username"] = username or _plain(variables, *(f"{kind}_username" for kind in kinds))
    except _NotPlain as error:
        return Entry(host, {}, str(error))
    return Entry(host, {key: value for key, value in keys.items() if value})


def _plain(variables: Variables, *names: str) -> str:
    """The value of the first that is set."""
    for name in names:
        if (value := variables.get(name)) in (None, ""):
            continue
        advice = ": give --username" if name.endswith("_username") else ""
        if not isinstance(value, str | int):
            raise _NotPlain(f"its {name} is not text{advice}")
        if (text := str(value).strip()).startswith(VAULT):
            raise _NotPlain(f"its {name} is encrypted{advice}")
        if TEMPLATE.search(text):
            raise _NotPlain(f"its {name} is a template, which is not evaluated{advice}")
        return text
    return ""
