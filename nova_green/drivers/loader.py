"""What the operator's TOML files share: a version, checked keys, secrets by reference, and drivers.

Everything here raises ValueError, to which `place` and `read_toml` add where it was.
"""

import functools
import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

from stevedore import extension

from nova_green.formats.validate import SECRETS, convert


def installed(namespace: str) -> dict[str, Any]:
    manager: extension.ExtensionManager[Any] = extension.ExtensionManager(namespace)
    return {found.name: found.plugin for found in sorted(manager, key=lambda found: found.name)}


@functools.cache
def _parameters(driver: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(driver, eval_str=True).parameters


def secret_keys(name: str) -> tuple[str, str]:
    return f"{name}_file", f"{name}_env"


def driver_keys(driver: Any) -> set[str]:
    spellings = (secret_keys(name) if name in SECRETS else (name,) for name in _parameters(driver))
    return {"driver"}.union(*spellings)


def file_keys(driver: Any) -> set[str]:
    """Those that name a file."""
    paths = {
        key for key, one in _parameters(driver).items() if Path in (one.annotation, *get_args(one.annotation))
    }
    return paths | {secret_keys(name)[0] for name in SECRETS}


def driver_arguments(name: str, driver: Any, values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A driver's keyword arguments are its keys. These are all but the secrets."""
    arguments = {}
    for key, parameter in _parameters(driver).items():
        if key in values:
            arguments[key] = convert(key, values[key], parameter.annotation, folder)
        elif parameter.default is parameter.empty and key not in SECRETS:
            raise ValueError(f"the {name} driver needs `{key}`")
    return arguments


def build_driver(name: str, driver: Any, values: Mapping[str, Any], folder: Path, failure: type) -> Any:
    """A secret is a function, which raises `failure`."""
    arguments = driver_arguments(name, driver, values, folder)
    for key, parameter in _parameters(driver).items():
        if key in SECRETS and (parameter.default is parameter.empty or values.keys() & secret_keys(key)):
            arguments[key] = _secret(key, values, folder, failure)
    return driver(**arguments)


def _secret(what: str, table: Mapping[str, Any], folder: Path, failure: type) -> Callable[[], str]:
    keys = table.keys() & secret_keys(what)
    if len(keys) != 1:
        raise ValueError(f"give one of {what}_file and {what}_env")
    (key,) = keys
    name = convert(key, table[key], str, folder)

    def read() -> str:
        # No message repeats `name`, in case the secret itself was put there.
        try:
            text = os.environ.get(name) if key.endswith("_env") else (folder / name).read_text("utf-8-sig")
        except OSError as error:
            raise failure(f"{key} cannot be read: {error.strerror}") from None
        except ValueError:
            raise failure(f"{key} is not UTF-8 text") from None
        if not (secret := (text or "").strip("\r\n")):
            raise failure(f"what {key} names is empty or not set")
        if "\n" in secret:
            raise failure(f"what {key} names has more than one line")
        return secret

    read()
    return read
