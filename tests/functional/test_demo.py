"""The demo, as a user of the wheel runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.mark.timeout(600)
def test_the_demo_saves_power_from_a_wheel(tmp_path):
    def run(*command, **options):
        return subprocess.run(command, check=True, cwd=tmp_path, stdout=subprocess.PIPE, **options).stdout

    # By way of a source archive, so that nothing stale in build/ can stand in for a missing file.
    run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
    (wheel,) = tmp_path.glob("dist/*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", wheel)
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    where = run(sys.executable, "-c", "import nova_green; print(nova_green.__file__)", env=installed)
    assert where.startswith(bytes(tmp_path))
    assert list(tmp_path.glob("site/nova_green/policy/shipped/*.onnx"))

    stock, green = json.loads(run(tmp_path / "site/bin/nova-green", "demo", "-f", "json", env=installed))
    assert (stock["scheduler"], green["scheduler"]) == ("stock", "green")
    assert stock["servers"] == green["servers"] == 16
    assert green["power_w"] <= 0.9 * stock["power_w"]
