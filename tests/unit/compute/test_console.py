"""A stopped job's console, through Nova's own manager and libvirt driver."""

import subprocess
import sys

import pytest

from tests.support.data import ROOT

pytest.importorskip("nova")


def test_only_a_jobs_log_is_served_and_novas_answer_stands_otherwise(tmp_path):
    command = [sys.executable, "-m", "tests.unit.compute.console_driver", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
