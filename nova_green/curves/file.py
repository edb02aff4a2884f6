"""Curves from a file of samples, through the same window and fit as the controller's."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from nova_green.core.power import MAX_POWER_W
from nova_green.core.scopes import WALL
from nova_green.curves import sensor, window
from nova_green.curves.fit import fit_curve
from nova_green.curves.fleet import complete_all
from nova_green.curves.wide import read_wide
from nova_green.formats.choices import NO_CHOICES, Choices
from nova_green.formats.columns import keys_for, read_timed_columns, tell_columns
from nova_green.formats.delimited import NoHeader
from nova_green.formats.notes import doubt
from nova_green.formats.time_columns import with_time_column
from nova_green.formats.timestamps import DAY_NUMBERS, TIME_KEYS, check_clock_changes, in_words, read_times

COLUMNS = ("host", "load_pct", "power_w")
LEAST_POWER_W = 5.0


class HostFit(NamedTuple):
    host: str
    status: str
    power_w: list[float] | None
    samples: int
    rejected: int
    measured_pct: list[int] | None = None
    rest_from: list[str] | None = None
    peers: int | None = None


def fit_file(path: Path, choices: Choices = NO_CHOICES) -> list[HostFit]:
    choices.allow(path, [*keys_for(COLUMNS), *TIME_KEYS])
    try:
        table, time = with_time_column(read_timed_columns(path, COLUMNS, choices), choices)
    except NoHeader:
        if not (wide := read_wide(path, choices)):
            raise
        table, time = wide
    hosts = table.names("host")
    table.require(np.array([host != "" and host.isprintable() for host in hosts]), "host", "a name")
    times = read_times(table, time, choices, meters=hosts)
    time_s = times.times_s
    load = table.numbers("load_pct", optional=True) / 100
    power_w = table.numbers("power_w", optional=True)

    # Real telemetry has a few loads out of range. Mostly such loads mean another unit.
    out_of_range = np.abs(load - 0.5) > 0.5 + window.LOAD_TOLERANCE
    if out_of_range.mean() > 0.5:
        table.require(~out_of_range, "load_pct", "a percentage of all the host's CPUs, from 0 to 100")
    if 0 < np.nan_to_num(load).max() <= 0.01:
        advice = choices.flag("load_pct.unit", "share")
        doubt(path, f"no load_pct is above 1. If these are shares, multiply them by 100, or give {advice}.")
    if (power_w < 0).sum() > (power_w > 0).sum():
        doubt(path, "power_w is mostly below 0: check its sign")
    elif (power_w > 0).any() and not LEAST_POWER_W < (
        usual_w := np.median(power_w[power_w > 0])
    ) < MAX_POWER_W:
        doubt(
            path,
            f"power_w is usually {usual_w:g} W: check its unit, or give {choices.flag('power_w.unit', 'kW')}",
        )
    if DAY_NUMBERS[0] <= time_s.min() and time_s.max() <= DAY_NUMBERS[1] and (time_s % 1).any():
        doubt(path, "time looks like a spreadsheet's day numbers: format the column as dates")
    check_clock_changes(table, times, power_w, choices, hosts)
    tell_columns(table, in_words(table, time, times))

    rows_of: dict[str, list[int]] = {host: [] for host in sorted(set(hosts))}
    for row in np.argsort(time_s, kind="stable").tolist():
        rows_of[hosts[row]].append(row)
    fits, rejected = {}, {}
    for host, rows in rows_of.items():
        samples = window.unseen(window.EMPTY, window.make_samples(time_s[rows], load[rows], power_w[rows]))
        fits[host] = fit = fit_curve(window.extend(window.EMPTY, samples), WALL)
        rejected[host] = len(rows) - int(sensor.usable(samples).sum()) + fit.outliers

    named = table.texts("model") if "model" in table.cells else [""] * len(hosts)
    models = {host: model for host, model in zip(hosts, named, strict=True) if model}
    agrees = [model in ("", models.get(host)) for host, model in zip(hosts, named, strict=True)]
    table.require(np.array(agrees), "model", "the same in every row of a host")
    completed = complete_all(fits, models, WALL)
    results = []
    for host, fit in fits.items():
        result = HostFit(host, str(fit.status), None, fit.samples, rejected[host])
        if fit.loads:
            power, rest_from, peers = completed[host]
            measured_pct = [round(100 * share) for share in fit.loads]
            result = result._replace(
                power_w=power, measured_pct=measured_pct, rest_from=rest_from, peers=peers
            )
        results.append(result)
    return results
