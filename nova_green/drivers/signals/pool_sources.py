"""A pool's signal sources. They come through the API, so they may name no file outside one directory."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nova_green.drivers import loader
from nova_green.drivers.signals import SignalError, Source
from nova_green.formats import schema, validate

NAMESPACE = "nova_green.signals"
# The factor from each unit to requests a second, and to milliseconds.
UNITS = {"demand": {"1/s": 1.0, "1/min": 1 / 60}, "response": {"ms": 1.0, "s": 1000.0}}
POSTED = {"demand": "demand_per_s", "response": "response_ms"}  # each one's key, where it has no source


def check_source(name: str, table: Mapping[str, Any]) -> Any:
    """Returns the class of its driver, or raises ValueError. It opens nothing."""
    driver = loader.chosen_driver(loader.installed(NAMESPACE), table.get("driver"), table, ours=["unit"])
    validate.check(table.get("unit"), schema.choice(UNITS[name]), "unit")
    for key, value in table.items():
        if key.endswith("_env"):
            raise ValueError(f"{key} is not allowed here: use a file")
        if key in loader.file_keys(driver) and not re.fullmatch(r"\w[\w.-]{0,99}", str(value), re.ASCII):
            raise ValueError(f"{key} must be the plain name of a file in [green_pools] source_dir")
    loader.driver_arguments(table["driver"], driver, table, Path())
    return driver


def open_source(name: str, table: Mapping[str, Any], folder: Path) -> tuple[Source, float]:
    """Returns the source and the factor to our unit. Raises ValueError or SignalError."""
    driver = check_source(name, table)
    source = loader.build_driver(table["driver"], driver, table, folder, SignalError)
    return source, UNITS[name][table["unit"]]
