"""How long Horizon's list of hosts takes to open in Chromium, with 1,000 hosts.

Horizon, nova-green-api, keystone and MariaDB are real. The hosts are rows in the database.
Usage: python benchmarks/dashboard.py
"""

import os
import statistics
import sys
import time
from pathlib import Path

from common import print_table

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from nova_green.core.records import Action, HostRecord, HostReport, HostView
from nova_green.db import actions, hosts
from nova_green.db.database import Database
from nova_green.db.host_reports import REPORTS, VIEWS
from nova_green.db.models import CURVES
from tests.cloud.harness.cloud import GREEN_DATABASE, Cloud
from tests.cloud.harness.horizon import NAME, start_horizon
from tests.support.browser import chromium
from tests.support.dashboard import Visitor

HOSTS, RUNS, TARGET_S = 1000, 9, 2.0
TIMING = (
    "const [one] = performance.getEntriesByType('navigation'); return [one.responseEnd, one.loadEventEnd]"
)
MEASURED = (NAME, "green-api")


class SmallCloud(Cloud):
    """Only what the page needs. Horizon's menu asks neutron for its extensions."""

    def _steps(self):
        needed = ("databases", "keystone", "catalogue", "neutron", "green-api")
        return (step for step in super()._steps() if step[0] in needed)


def add_hosts(database: Database) -> None:
    names, now_s = [f"compute-{number:04}" for number in range(HOSTS)], time.time()
    view = HostView("awake", True, "nova", ["it has 12 servers"])
    VIEWS.save(database, dict.fromkeys(names, view))
    REPORTS.save(
        database, dict.fromkeys(names, HostReport(now_s, "cell1", load=0.4, power_w=240.0, scope="wall"))
    )
    actions.add_actions(database, *(Action(now_s, name, "awake", "it is back in service") for name in names))
    for name in names:
        hosts.save_record(database, HostRecord(name, wake_s=180.0), leader=None)
    curve = {
        "revision": 1,
        "scope": "wall",
        "cpus": 64,
        "status": "ok",
        "power_w": [*range(100, 430, 30)],
    }
    curve |= {"samples": 0, "fitted_at_s": now_s, "pending": b""}
    with database.transaction() as connection:
        connection.execute(CURVES.insert(), [curve | {"host": name} for name in names])


def cpu_s(leader: int) -> float:
    """Of a service and its workers, which are one process group."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        ticks += int(fields[11]) + int(fields[12]) if int(fields[2]) == leader else 0
    return ticks / os.sysconf("SC_CLK_TCK")


def measure(cloud: Cloud, visitor: Visitor, page: str) -> list[float]:
    """The seconds until the HTML has come and until the page has loaded, and each service's CPU time."""
    before_s = [cpu_s(cloud.services[name].pid) for name in MEASURED]
    visitor.open(page)
    if not any(row["Power"] == "240 W" for row in visitor.rows("hosts")):
        sys.exit(f"the page shows no hosts: {visitor.text()}")
    after_s = [cpu_s(cloud.services[name].pid) for name in MEASURED]
    wall_s = [time_ms / 1000 for time_ms in visitor.browser.run(TIMING)]
    return wall_s + [after - before for before, after in zip(before_s, after_s, strict=True)]


def main() -> int:
    with SmallCloud(host_names=()) as cloud, chromium() as browser:
        database = Database(cloud.databases.url(GREEN_DATABASE))
        database.upgrade()
        visitor = Visitor(browser, start_horizon(cloud))
        visitor.log_in(cloud.admin)
        add_hosts(database)
        visitor.open("admin/green_hosts/")  # which fills the caches of templates and static files
        runs = [measure(cloud, visitor, "admin/green_hosts/") for _ in range(RUNS)]
    columns = list(zip(*runs, strict=True))
    print_table(
        f"Opening the list of {HOSTS:,} hosts {RUNS} times, in seconds, at load {os.getloadavg()[0]:.1f}",
        ("Run", "HTML received", "Page loaded", "CPU of Horizon", "CPU of the API"),
        [
            (name, *(f"{pick(column):.2f}" for column in columns))
            for name, pick in (("Fastest", min), ("Median", statistics.median), ("Slowest", max))
        ],
    )
    is_met = statistics.median(columns[1]) < TARGET_S
    print(f"\nThe target of {TARGET_S:g} s for the median is {'met' if is_met else 'missed'}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
