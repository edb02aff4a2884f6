"""One cycle of the controller with 100,000 jobs waiting: `python benchmarks/jobs.py`. It needs MariaDB.

The database and the controller are real. The cloud is the tests' toy, which answers at once, so Nova's own
time for the servers that a cycle creates is left out. Exits 1 if a cycle takes 5 s or more.
"""

import sys
import time
from pathlib import Path

import numpy as np
from common import print_table

sys.path.append(str(Path(__file__).parents[1]))

from nova_green.core.units import DAY_S
from nova_green.db.database import Database
from tests.cloud.harness.backends import Databases
from tests.cloud.harness.site import Site
from tests.support.job_cloud import JobCloud

JOBS, PROJECTS, HOSTS, TARGET_S = 100_000, 200, 1000, 5.0


def cycles(url: str) -> list[tuple[str, int, float]]:
    cloud, rng = JobCloud(("east", "west"), HOSTS, mode="advise"), np.random.default_rng(0)
    cloud.database = Database(url)
    cloud.database.upgrade()
    cloud.cycle = cloud.new_controller()
    for number in range(5 * PROJECTS):
        fields = {"zones": rng.choice(("", "east", "west")).item(), "duration_s": rng.uniform(60, 7200)}
        within_s, vcpus = rng.uniform(1, 4) * DAY_S, int(rng.choice((1, 2, 4, 8, 16)))
        cloud.submit(within_s, vcpus, f"p{number % PROJECTS}", count=JOBS // PROJECTS // 5, **fields)
    rows = []
    for name, release in (("nothing is released", 0.0), ("both sites release", 1.0)):
        for zone in ("east", "west"):
            cloud.direct(zone, 5000 * release, release=release)
        before, times_s = len(cloud.servers.all), []
        for _ in range(3):
            started = time.perf_counter()
            cloud.cycle.run()
            times_s.append(time.perf_counter() - started)
        rows.append((name, (len(cloud.servers.all) - before) // 3, max(times_s)))
    return rows


def main() -> int:
    site = Site()
    try:
        (mariadb := Databases(site, ("green",))).start()
        urls = {"SQLite": f"sqlite:///{site.state}/green.sqlite", "MariaDB": mariadb.url("green")}
        rows = [(name, *row) for name, url in urls.items() for row in cycles(url)]
    finally:
        site.close()
    header = ("database", "case", "starts", "slowest of 3 cycles, s")
    title = f"{JOBS:,} jobs of {PROJECTS} projects, on {HOSTS:,} hosts"
    print_table(title, header, [(*row[:-1], f"{row[-1]:.2f}") for row in rows])
    return int(max(row[-1] for row in rows) >= TARGET_S)


if __name__ == "__main__":
    sys.exit(main())
