"""Public data sets, which are not part of the project."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("NOVA_GREEN_DATA", Path(__file__).parents[3] / "shared" / "data"))


def public_file(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"{name} is not in NOVA_GREEN_DATA")
    return path
