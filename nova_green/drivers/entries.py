"""What the operator's TOML files share: a version, checked keys, secrets by reference, and drivers.

Everything here raises ValueError, to which `place` and `read_toml` add where it was.
"""

import contextlib
import difflib
import functools
import inspect
import math
import os
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from stevedore import extension

from nova_green.errors import GreenError, InputError

MAX_FILE_BYTES = 16 * 2**20
MAX_TIMEOUT_S = 600
SECRETS = ("password", "token")
KINDS = {str: "text in quotes", bool: "true or false", int: "a whole number", list: "a list of quoted texts"}

Built = TypeVar("Built")


def read_toml(path: Path, version: int, build: Callable[[dict[str, Any]], Built]) -> Built:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        document = tomllib.loads(data.decode("utf-8-sig"))
        if type(document.get("version")) is not int or document["version"] != version:
            raise ValueError(
                f"the file must begin with `version = {version}`, the only version that can be read"
            )
        return build(document)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


@contextlib.contextmanager
def place(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, GreenError) as error:
        raise ValueError(f"{name}: {error}") from None


def check_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    for key in table:
        if key in SECRETS:
            raise ValueError(f"a {key} may not be written here: use {key}_file or {key}_env")
        if key not in known:
            hint = "".join(f": did you mean {near}?" for near in difflib.get_close_matches(key, known, 1))
            raise ValueError(f"unknown key {key!r}{hint}")


def subtable(table: Mapping[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(found := table.get(key, {}), dict):
        raise ValueError(f"{key} must be a table, with its name in single brackets")
    return found


def number(key: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    if type(value) not in (int, float) or not (abs(value) < 1e300 and least <= value <= most):
        bounds = f" from {least:g} to {most:g}" if math.isfinite(least) else ""
        raise ValueError(f"{key} must be a number{bounds}, without quotes")
    return float(value)


def choice(key: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{key} must be one of {', '.join(choices)}")
    return value


def convert(key: str, value: Any, annotation: Any, folder: Path) -> Any:
    if key.endswith("timeout_s"):
        if type(value) not in (int, float) or not 0 < value <= MAX_TIMEOUT_S:
            raise ValueError(f"{key} must be a number of seconds above 0 and at most {MAX_TIMEOUT_S}")
        return value
    if type(None) in get_args(annotation):
        annotation = get_args(annotation)[0]
    if annotation is Path:
        return folder / convert(key, value, str, folder)
    if annotation is float:
        return number(key, value)
    if get_origin(annotation) is Literal:
        return choice(key, value, get_args(annotation))
    kind = list if annotation == list[str] else annotation
    if kind in KINDS and (
        type(value) is not kind or (kind is list and any(type(v) is not str for v in value))
    ):
        raise ValueError(f"{key} must be {KINDS[kind]}")
    return value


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
