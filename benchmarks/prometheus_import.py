"""How long `import cloud --prometheus` takes for 30 days of 1,000 hosts, and how much memory it needs.

    python benchmarks/prometheus_import.py [HOSTS]

A real Prometheus holds generated history. Each host has one CPU counter and its watts every 5 minutes, and
ten servers of a day each, whose exporter is scraped every 13 minutes. Real hosts have a counter for each
CPU and are scraped more often, which is more work for Prometheus but gives answers of the same size.
The import runs in a process of its own, in which Nova's answers come from memory.
"""

import csv
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from common import print_table

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from nova_green.cli.main import main as nova_green
from nova_green.core.units import DAY_S
from tests.support import imported_cloud, prometheus
from tests.support.prometheus import series

HOSTS, DAYS, SERVERS_PER_HOST = 1000, 30, 10
END_S = 1_767_225_600  # the start of 2026
START_S = END_S - int(DAYS * DAY_S)
SCRAPE_S, SLOW_SCRAPE_S = 300, 780
MOST_S, MOST_GB = 300, 2


def lives(host: int) -> Iterator[tuple[str, int, int]]:
    for number in range(SERVERS_PER_HOST):
        start_s = START_S + number * (END_S - START_S) // SERVERS_PER_HOST + host
        yield f"s{host}-{number}", start_s, start_s + int(DAY_S)


def history(hosts: int) -> Iterator[tuple[str, list[int], list[Any]]]:
    random = np.random.default_rng(0)
    for host in range(hosts):
        name, times_s = f"h{host}", np.arange(START_S + host % SCRAPE_S, END_S, SCRAPE_S)
        daily = 0.45 + 0.35 * np.sin(2 * np.pi * times_s / DAY_S + host)
        load = (daily + random.normal(0, 0.05, len(times_s))).clip(0, 1)
        watts = 100 + host % 50 + 250 * load**0.8 + random.normal(0, 4, len(load))
        idle_s = np.cumsum((1 - load) * SCRAPE_S).astype(int)
        at_s = times_s.tolist()
        yield series("node_cpu_seconds_total", instance=name, cpu="0", mode="idle"), at_s, idle_s.tolist()
        yield series("ipmi_dcmi_power_consumption_watts", instance=name), at_s, watts.astype(int).tolist()
        slow_s = list(range(START_S + host % SLOW_SCRAPE_S, END_S, SLOW_SCRAPE_S))
        yield series("libvirt_up", instance=name), slow_s, [1] * len(slow_s)
        for server, start_s, end_s in lives(host):
            at_s, labels = (
                [one for one in slow_s if start_s <= one < end_s],
                {"instance": name, "domain": server},
            )
            yield series("libvirt_domain_openstack_info", instance_id=server, **labels), at_s, [1] * len(at_s)
            used_s = [one - start_s for one in at_s]
            yield series("libvirt_domain_info_cpu_time_seconds_total", **labels), at_s, used_s


def run_import(url: str, hosts: int, out: Path) -> tuple[int, float, float, float]:
    """The exit status, wall seconds, CPU seconds and peak GB."""
    servers = [
        imported_cloud.server(server, f"h{host}", start_s, end_s)
        for host in range(hosts)
        for server, start_s, end_s in lives(host)
    ]
    began_s = time.monotonic()
    with imported_cloud.answering([f"h{host}" for host in range(hosts)], servers, END_S):
        status = nova_green(["import", "cloud", "--prometheus", url, "--out", str(out)])
    used = resource.getrusage(resource.RUSAGE_SELF)
    return status, time.monotonic() - began_s, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9


def children_cpu_s() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main(hosts: int) -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prometheus.backfill(folder, history(hosts))
        with prometheus.running(folder) as url:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                status, wall_s, cpu_s, peak_gb = pool.submit(run_import, url, hosts, folder / "out").result()
            before_s = children_cpu_s()
        server_cpu_s = children_cpu_s() - before_s
        if status:
            return status
        with (folder / "out" / "prometheus.csv").open() as file:
            fitted = sum(row["status"] == "ok" for row in csv.DictReader(file))
    print_table(
        f"Importing {DAYS} days from Prometheus",
        ("Hosts", "Curves", "Wall s", "CPU s of the import", "CPU s of Prometheus", "Peak GB of the import"),
        [(hosts, fitted, f"{wall_s:.0f}", f"{cpu_s:.0f}", f"{server_cpu_s:.0f}", f"{peak_gb:.2f}")],
    )
    return 0 if wall_s < MOST_S and peak_gb < MOST_GB and fitted == hosts else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else HOSTS))
