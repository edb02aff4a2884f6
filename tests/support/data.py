"""Where the project is, and the public data sets, which are not part of it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("NOVA_GREEN_DATA", ROOT.parent / "shared" / "data"))


def public_file(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"{name} is not in NOVA_GREEN_DATA")
    return path
