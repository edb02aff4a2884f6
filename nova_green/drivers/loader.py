"""Building a driver from a table of a file. The driver's keyword arguments are the keys of the table.

Everything here raises ValueError, to which `place` and `read_toml` add where it was.
"""

import functools
import inspect
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from stevedore import extension

from nova_green.formats import schema
from nova_green.formats.schema import Schema
from nova_green.formats.validate import SECRETS, check

MAX_TIMEOUT_S = 600
_TIMEOUT: Schema = {
    "type": "number",
    "exclusiveMinimum": 0,
    "maximum": MAX_TIMEOUT_S,
    "description": f"a number of seconds above 0 and at most {MAX_TIMEOUT_S}",
}
_SCHEMA_OF_TYPE: dict[Any, Schema] = {
    str: schema.TEXT,
    Path: schema.TEXT,
    bool: schema.SWITCH,
    int: {"type": "integer", "description": "a whole number"},
    float: schema.number(),
    list: schema.TEXTS,
    list[str]: schema.TEXTS,
}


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


def chosen_driver(
    drivers: Mapping[str, Any], name: Any, table: Mapping[str, Any], ours: Collection[str]
) -> Any:
    """The driver called `name`. The table may have no keys but that driver's and `ours`."""
    check(name, schema.choice(drivers), "driver")
    check(dict(table), schema.only_keys(sorted({*ours, *driver_keys(drivers[name])})))
    return drivers[name]


def driver_schema(driver: Any) -> Schema:
    """Made from its signature. Other keys are allowed, since a table may also have keys of ours."""
    parameters = _parameters(driver)
    return {
        "properties": {key: parameter_schema(key, one.annotation) for key, one in parameters.items()},
        "required": [
            key for key, one in parameters.items() if one.default is one.empty and key not in SECRETS
        ],
    }


def parameter_schema(key: str, annotation: Any) -> Schema:
    """A driver must check a parameter of any other type by itself."""
    if key.endswith("timeout_s"):
        return _TIMEOUT
    kind = _without_none(annotation)
    if get_origin(kind) is Literal:
        return schema.choice(get_args(kind))
    return _SCHEMA_OF_TYPE.get(kind, schema.ANYTHING)


def as_argument(key: str, value: Any, annotation: Any, folder: Path) -> Any:
    """A checked value, in the type of its parameter. A relative path starts at `folder`."""
    kind = _without_none(annotation)
    if key.endswith("timeout_s"):
        return value
    if kind is Path:
        return folder / value
    return float(value) if kind is float else value


def _without_none(annotation: Any) -> Any:
    return get_args(annotation)[0] if type(None) in get_args(annotation) else annotation


def driver_arguments(name: str, driver: Any, values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """All its keyword arguments but the secrets."""
    check(dict(values), driver_schema(driver), f"the {name} driver")
    parameters = _parameters(driver).items()
    return {
        key: as_argument(key, values[key], one.annotation, folder) for key, one in parameters if key in values
    }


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
    check(name := table[key], schema.TEXT, key)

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
