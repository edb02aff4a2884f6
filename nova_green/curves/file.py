"""Curves from a file of samples, through the same window and fit as the controller's."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.power import WALL
from nova_green.curves import sensor, window
from nova_green.curves.fit import fit_curve
from nova_green.formats.delimited import read_table

LOG = logging.getLogger(__name__)


class HostFit(NamedTuple):
    host: str
    status: str
    power_w: list[float] | None
    samples: int
    rejected: int


def fit_file(path: Path) -> list[HostFit]:
    table = read_table(path, ("time", "host", "load_pct", "power_w"))
    hosts = table.texts("host")
    table.require(np.array([host != "" and host.isprintable() for host in hosts]), "host", "a name")
    time_s = table.times("time")
    load = table.numbers("load_pct", optional=True) / 100
    power_w = table.numbers("power_w", optional=True)

    # Real telemetry has a few loads out of range. Mostly such loads mean another unit.
    out_of_range = np.abs(load - 0.5) > 0.5 + window.LOAD_TOLERANCE
    if out_of_range.mean() > 0.5:
        table.require(~out_of_range, "load_pct", "a percentage of all the host's CPUs, from 0 to 100")
    if 0 < np.nan_to_num(load).max() <= 0.01:
        LOG.warning("%s: no load_pct is above 1. If these are shares, multiply them by 100.", path)

    rows_of: dict[str, list[int]] = {host: [] for host in sorted(set(hosts))}
    for row in np.argsort(time_s, kind="stable").tolist():
        rows_of[hosts[row]].append(row)
    results = []
    for host, rows in rows_of.items():
        samples = window.unseen(window.EMPTY, window.make_samples(time_s[rows], load[rows], power_w[rows]))
        fit = fit_curve(window.extend(window.EMPTY, samples), WALL)
        rejected = len(rows) - int(sensor.usable(samples).sum()) + fit.outliers
        results.append(HostFit(host, str(fit.status), fit.power_w, fit.samples, rejected))
    return results
