"""Our metrics, in a real Prometheus, as CloudKitty's own collector reads them with our metrics.yml."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import urllib.request
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from nova_green.controller.metrics import Collector
from nova_green.db.usage_totals import refresh_totals, save_names
from tests.support.data import ROOT
from tests.support.databases import upgraded_in_memory
from tests.support.usage import use
from tests.support.waiting import eventually

DAY = 20_000
START_S, HOURS = DAY * 86_400, 4
# CloudKitty's requirements may not fit beside ours, so it can have an environment of its own.
PYTHON = os.environ.get("CLOUDKITTY_PYTHON") or (find_spec("cloudkitty") and sys.executable)

pytestmark = [
    pytest.mark.skipif(not PYTHON, reason="install cloudkitty, or name its Python in CLOUDKITTY_PYTHON"),
    pytest.mark.skipif(not shutil.which("prometheus"), reason="it needs Debian's prometheus"),
]


def scrapes():
    """Of two controllers, in OpenMetrics. `p` uses 1 kWh each half hour, and `new` 2 kWh from 1:00 on."""
    database, registry, series = upgraded_in_memory(), CollectorRegistry(), defaultdict(list)
    registry.register(Collector(database, 60, lambda: START_S))
    for half_hour in range(-1, 2 * HOURS):
        use(database, DAY, "a", "s", "p", 100.0 if half_hour < 0 else 1.0, co2_kg=0.25)
        if half_hour >= 2:
            use(database, DAY, "a", "t", "new", 2.0)
        refresh_totals(database)
        save_names(database, {"p": "before" if half_hour < 3 else "after"})
        if half_hour in (4, 5):
            continue  # Prometheus is down for the third hour
        for line in generate_latest(registry).decode().splitlines():
            if line.startswith("sustainability_"):
                name, value = line.rsplit(" ", 1)
                for controller in ("one", "two"):
                    labelled = name.replace("{", f'{{instance="{controller}",')
                    times_s = range(START_S + 1800 * half_hour + 7, START_S + 1800 * (half_hour + 1), 60)
                    series[labelled] += [f"{labelled} {value} {time_s}\n" for time_s in times_s]
    return "".join(line for name in sorted(series) for line in series[name]) + "# EOF\n"


@pytest.fixture
def prometheus_url(tmp_path):
    (tmp_path / "scrapes").write_text(scrapes())
    (tmp_path / "prometheus.yml").write_text("{}")
    backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "scrapes", "data"]
    subprocess.run(backfill, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]

    def is_ready():
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://{address}/-/ready", timeout=5):
            return True

    with subprocess.Popen(["prometheus", *options], cwd=tmp_path) as server:
        try:
            eventually(is_ready)
            yield f"http://{address}/api/v1"
        finally:
            server.kill()


def test_each_kwh_is_rated_once_through_a_new_name_and_a_gap(tmp_path, prometheus_url):
    config = tmp_path / "cloudkitty.conf"
    config.write_text(
        f"[collect]\ncollector = prometheus\nmetrics_conf = {ROOT / 'etc/cloudkitty/metrics.yml'}\n"
        f"[collector_prometheus]\nprometheus_url = {prometheus_url}\n"
    )
    driver = Path(__file__).with_name("cloudkitty_driver.py")
    command = [PYTHON, "-I", driver, config, str(START_S), str(HOURS), "p", "new", "idle"]
    rated = defaultdict(list)
    for name, unit, project, hour, quantity in json.loads(subprocess.check_output(command)):
        rated[name, unit, project].append((hour, quantity))
    assert rated == {
        ("energy", "kWh", "p"): [(0, 2), (1, 2), (3, 4)],
        ("carbon", "kg", "p"): [(0, 0.5), (1, 0.5), (3, 1)],
        # Nothing tells since when a total has grown before its first scrape, so that part is not rated.
        ("energy", "kWh", "new"): [(1, 2), (3, 8)],
    }
