"""The inventory file, which says how to reach each host's BMC. See docs/bmc.md."""

import difflib
import functools
import inspect
import os
import tomllib
from collections.abc import Collection, Hashable, Mapping
from pathlib import Path
from typing import Any

from stevedore import extension

from nova_green.drivers.power import Bmc, BmcError, Secret
from nova_green.errors import InputError

VERSION = 1
MAX_TIMEOUT_S = 600
SECRET_KEYS = ("password_file", "password_env")
KINDS = {str: "text in quotes", bool: "true or false", int: "a whole number", list: "a list of quoted texts"}


def load_inventory(path: Path) -> dict[str, Bmc]:
    """By Nova's name for the host. No BMC is contacted."""
    try:
        return _build(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.absolute().parent)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: save it as UTF-8") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _build(document: dict[str, Any], folder: Path) -> dict[str, Bmc]:
    if type(document.get("version")) is not int or document["version"] != VERSION:
        raise ValueError(f"the file must begin with `version = {VERSION}`, the only version that can be read")
    _check_keys(document, ("version", "defaults", "hosts"))
    defaults, hosts = document.get("defaults", {}), document.get("hosts", {})
    if not (isinstance(defaults, dict) and isinstance(hosts, dict)):
        raise ValueError('write [defaults] and [hosts."NAME"], each in single brackets')
    installed: extension.ExtensionManager[Any] = extension.ExtensionManager("nova_green.power")
    drivers = {found.name: found.plugin for found in installed}
    bmcs: dict[str, Bmc] = {}
    owners: dict[Hashable, str] = {}
    place = "[defaults]"
    try:
        _check_keys(defaults, {key for driver in drivers.values() for key in _keys(driver)})
        for host, entry in hosts.items():
            place = f"host {host!r}"
            bmc = bmcs[host] = _build_bmc(entry, defaults, drivers, folder)
            if bmc.endpoint is not None and owners.setdefault(bmc.endpoint, host) != host:
                raise ValueError(f"it has the same BMC as {owners[bmc.endpoint]!r}")
    except (ValueError, BmcError) as error:
        raise ValueError(f"{place}: {error}") from None
    return bmcs


def _build_bmc(entry: Any, defaults: dict[str, Any], drivers: Mapping[str, Any], folder: Path) -> Bmc:
    if not isinstance(entry, dict) or any(isinstance(value, dict) for value in entry.values()):
        raise ValueError('write each host as [hosts."NAME"], with the quotes if the name has dots')
    name = entry.get("driver", defaults.get("driver"))
    if not isinstance(name, str) or name not in drivers:
        raise ValueError(f"driver must be one of {', '.join(sorted(drivers))}")
    _check_keys(entry, _keys(drivers[name]))
    values, arguments = defaults | entry, {}
    for key, parameter in _parameters(drivers[name]).items():
        if key == "password":
            arguments[key] = _secret(entry if entry.keys() & SECRET_KEYS else defaults, folder)
        elif key in values:
            arguments[key] = _convert(key, values[key], parameter.annotation, folder)
        elif parameter.default is parameter.empty:
            raise ValueError(f"the {name} driver needs `{key}`")
    return drivers[name](**arguments)


@functools.cache
def _parameters(driver: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(driver, eval_str=True).parameters


def _keys(driver: Any) -> set[str]:
    keys = {"driver", *_parameters(driver)}
    return keys - {"password"} | set(SECRET_KEYS) if "password" in keys else keys


def _check_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    for key in table:
        if key == "password":
            raise ValueError("a password may not be written here: use password_file or password_env")
        if key not in known:
            hint = "".join(f": did you mean {near}?" for near in difflib.get_close_matches(key, known, 1))
            raise ValueError(f"unknown key {key!r}{hint}")


def _convert(key: str, value: Any, annotation: Any, folder: Path) -> Any:
    if key.endswith("timeout_s"):
        if type(value) not in (int, float) or not 0 < value <= MAX_TIMEOUT_S:
            raise ValueError(f"{key} must be a number of seconds above 0 and at most {MAX_TIMEOUT_S}")
        return value
    if annotation in (Path, Path | None):
        return folder / _convert(key, value, str, folder)
    kind = list if annotation in (list[str], list[str] | None) else annotation
    if kind in KINDS and (
        type(value) is not kind or (kind is list and any(type(v) is not str for v in value))
    ):
        raise ValueError(f"{key} must be {KINDS[kind]}")
    return value


def _secret(table: Mapping[str, Any], folder: Path) -> Secret:
    keys = table.keys() & SECRET_KEYS
    if len(keys) != 1:
        raise ValueError("give one of password_file and password_env")
    (key,) = keys
    name = _convert(key, table[key], str, folder)

    def read() -> str:
        # No message repeats `name`, in case the password itself was put there.
        try:
            text = os.environ.get(name) if key == "password_env" else (folder / name).read_text("utf-8-sig")
        except OSError as error:
            raise BmcError(f"password_file cannot be read: {error.strerror}") from None
        except ValueError:
            raise BmcError("password_file is not UTF-8 text") from None
        if not (password := (text or "").strip("\r\n")):
            raise BmcError(f"what {key} names is empty or not set")
        if "\n" in password:
            raise BmcError(f"what {key} names has more than one line")
        return password

    read()
    return read
