"""How well power curves predict: on the next day of real telemetry, and beyond the loads they saw."""

import sys
import time
import warnings
from collections import Counter

import common
import numpy as np

from nova_green.core.power import CURVE_LOADS, WALL, is_physical
from nova_green.core.units import DAY_S
from nova_green.curves import window
from nova_green.curves.fit import cluster, fit_curve
from nova_green.formats.delimited import read_table

DATA = common.DATA / "server_power"
FULL_LOAD = 12_800  # the load average of 128 busy cores, times 100


def fit(load, power_w):
    samples = window.make_samples(np.arange(len(load)), load, power_w)
    return fit_curve(window.extend(window.EMPTY, samples), WALL)


def polynomial(load, power_w, degree):
    if np.ptp(load) == 0:
        return np.poly1d(power_w.mean())
    with warnings.catch_warnings(action="ignore"):  # many nodes stay near one load all day
        return np.poly1d(np.polyfit(load, power_w, min(degree, len(np.unique(load)) - 1)))


def free_quintic(load, power_w):
    """PAS as published."""
    labels = cluster(load, power_w / np.median(power_w))
    centres = np.array([(load[labels == k].mean(), power_w[labels == k].mean()) for k in np.unique(labels)])
    return polynomial(*centres.T, 5)


def next_day():
    columns = ("timestamp", "node", "cpu_load", "system_power_w")
    table = read_table(DATA / "ttu_nocona_racks23-24_2023-05.csv.gz", columns)
    time_s, nodes = table.times("timestamp"), np.array(table.texts("node"))
    load = (table.numbers("cpu_load", optional=True) / FULL_LOAD).clip(0, 1)
    power_w = table.numbers("system_power_w", optional=True)
    first_day = time_s < time_s.min() + DAY_S
    statuses, results = Counter(), {}
    for node in np.unique(nodes):
        own = nodes == node
        result = fit(load[own & first_day], power_w[own & first_day])
        statuses[str(result.status)] += 1
        valid = own & np.isfinite(load) & (power_w > 0)
        train, test = valid & first_day, valid & ~first_day
        if result.power_w is None or not test.any():
            continue
        models = {
            "nova-green": lambda at, curve_w=result.power_w: np.interp(at, CURVE_LOADS, curve_w),
            "straight line": polynomial(load[train], power_w[train], 1),
            "free quintic (PAS)": free_quintic(load[train], power_w[train]),
        }
        for name, model in models.items():
            error_pct = 100 * np.abs(model(load[test]) / power_w[test] - 1)
            sound = is_physical(model(CURVE_LOADS)) and model(1.0) < 1500
            results.setdefault(name, []).append((error_pct.mean(), np.median(error_pct), sound))

    print(f"Texas Tech, fitted on day 1 and judged on day 2. Nodes: {dict(statuses)}")
    print(f"{'':20}{'mean error of a node':>30}{'median error':>16}{'rising and':>14}")
    print(f"{'':20}{'median node':>20}{'p90 node':>10}{'median node':>16}{'0-1,500 W':>14}")
    for name, rows in results.items():
        mean, median, sound = np.array(rows).T
        figures = f"{np.median(mean):19.1f}%{np.quantile(mean, 0.9):9.1f}%{np.median(median):15.1f}%"
        print(f"{name:20}{figures}{f'{sound.sum():.0f} of {len(sound)}':>14}")
    ours, line = np.array(results["nova-green"]), np.array(results["straight line"])
    return ours[:, 2].all() and np.median(ours[:, 0]) < np.median(line[:, 0])


def extrapolation():
    columns = ["activeidle", *(f"{pct}_avgpower" for pct in range(10, 101, 10))]
    table = read_table(DATA / "specpower_ssj2008.psv.gz", columns)
    truths_w = np.column_stack([table.numbers(column) for column in columns])
    rng = np.random.default_rng(0)
    print(f"\n{len(truths_w)} SPECpower curves, 300 simulated samples each with 2% noise")
    print(
        f"{'loads sampled':15}{'mean error':>12}{'full load / truth: p10':>25}{'p50':>6}{'p90':>6}  physical"
    )
    all_physical = True
    for low, high in ((0, 1), (0, 0.6), (0, 0.3), (0, 0.1), (0, 0.01), (0.4, 0.6), (0.9, 1)):
        curves_w = []
        for truth_w in truths_w:
            load = rng.uniform(low, high, 300)
            curve_w = fit(load, np.interp(load, CURVE_LOADS, truth_w) * rng.normal(1, 0.02, 300)).power_w
            curves_w.append(curve_w or [np.nan] * len(CURVE_LOADS))
        ratio = np.array(curves_w) / truths_w
        physical = sum(map(is_physical, np.array(curves_w)))
        all_physical &= physical == np.isfinite(ratio[:, 0]).sum()
        error_pct = 100 * np.nanmedian(np.abs(ratio - 1).mean(axis=1))
        p10, p50, p90 = np.nanquantile(ratio[:, -1], [0.1, 0.5, 0.9])
        print(f"{f'{low:.0%}-{high:.0%}':15}{error_pct:11.1f}%{p10:25.2f}{p50:6.2f}{p90:6.2f}{physical:10}")
    return all_physical


def speed():
    rng = np.random.default_rng(0)
    load = rng.random(window.WINDOW_SAMPLES)
    samples = window.make_samples(np.arange(len(load)), load, rng.normal(100 + 200 * load, 5))
    start_s = time.process_time()
    for _ in range(50):
        fit_curve(samples, WALL)
    print(f"\nOne fit of {len(samples)} samples: {(time.process_time() - start_s) / 50 * 1000:.1f} ms of CPU")


if __name__ == "__main__":
    met = [next_day(), extrapolation()]
    speed()
    sys.exit(0 if all(met) else "A target was missed.")
