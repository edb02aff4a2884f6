"""Checking the keys and values of a file or a request."""

import contextlib
import difflib
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from nova_green.errors import GreenError

MAX_TIMEOUT_S = 600
SECRETS = ("password", "token")
KINDS = {str: "text in quotes", bool: "true or false", int: "a whole number", list: "a list of quoted texts"}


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
