"""The public surface, as docs/compatibility.md describes it, only grows."""

import subprocess
import sys
from pathlib import Path

from tests.support.data import ROOT

GONE = """These public things have changed or are gone, and users rely on them.
Bring them back. A line of a release may never be removed from tests/unit/compat/surface.txt:"""
NEW = """These things are new, and will be public for good. If you intend that, add them to the list with
`python -m tests.unit.compat.surface`, and commit tests/unit/compat/surface.txt:"""


def test_the_public_surface_is_the_listed_one():
    command = [sys.executable, "-m", "tests.unit.compat.surface", "--print"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    today = set(done.stdout.splitlines())
    listed = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
    assert not listed - today, "\n".join([GONE, *sorted(listed - today)])
    assert not today - listed, "\n".join([NEW, *sorted(today - listed)])
