"""How well power curves predict: on the next day of real telemetry, and beyond the loads they saw."""

import sys
import time
import warnings
from collections import Counter
from dataclasses import replace

import common
import numpy as np

from nova_green.core.power import CURVE_LOADS, is_physical
from nova_green.core.scopes import WALL
from nova_green.core.units import DAY_S
from nova_green.curves import window
from nova_green.curves.fit import cluster, fit_curve
from nova_green.curves.fleet import complete_all
from nova_green.curves.peers import MAX_PEERS, complete
from nova_green.db.curves import Basis, HostCurve, load_peers, save_curve
from nova_green.db.database import Database
from nova_green.formats.delimited import read_table

DATA = common.DATA / "server_power"
FULL_LOAD = 12_800  # the load average of 128 busy cores, times 100
LOW_LOAD, HIGH_LOAD = 0.1, 0.8
MIN_HIGH_READINGS = 10
# The settings of borrowing were chosen on rack 23 alone, so only rack 24 is a fair test.
HELD_OUT = "cpu-24-"
DRAWS = 20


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


def texas_tech():
    columns = ("timestamp", "node", "cpu_load", "system_power_w")
    table = read_table(DATA / "ttu_nocona_racks23-24_2023-05.csv.gz", columns)
    time_s, nodes = table.times("timestamp"), np.array(table.texts("node"))
    load = (table.numbers("cpu_load", optional=True) / FULL_LOAD).clip(0, 1)
    power_w = table.numbers("system_power_w", optional=True)
    return nodes, load, power_w, time_s < time_s.min() + DAY_S


def fit_nodes(nodes, load, power_w, chosen):
    return {
        node: fit(load[chosen & (nodes == node)], power_w[chosen & (nodes == node)])
        for node in np.unique(nodes)
    }


def along(curve_w):
    return lambda at: np.interp(at, CURVE_LOADS, curve_w)


def next_day(nodes, load, power_w, first_day):
    fits = fit_nodes(nodes, load, power_w, first_day)
    named, unnamed = (complete_all(fits, dict.fromkeys(fits, model), WALL) for model in ("one model", ""))
    statuses, results, held_out = Counter(), {}, []
    for node, result in fits.items():
        own = nodes == node
        statuses[str(result.status)] += 1
        valid = own & np.isfinite(load) & (power_w > 0)
        train, test = valid & first_day, valid & ~first_day
        if result.power_w is None or not test.any():
            continue
        held_out.append(node.startswith(HELD_OUT))
        models = {
            "nova-green": along(named[node].power_w),
            "model not named": along(unnamed[node].power_w),
            "without peers": along(result.power_w),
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
    ours, alone, line = (np.array(results[name]) for name in ("nova-green", "without peers", "straight line"))
    no_worse = True
    for name, chosen in (("All nodes", np.ones(len(ours), dtype=bool)), ("Rack 24", np.array(held_out))):
        new, old = ours[chosen, 0], alone[chosen, 0]
        no_worse &= np.median(new) <= np.median(old) and new.mean() <= old.mean()
        print(
            f"{name} ({len(new)}), without and with peers: "
            f"median {np.median(old):.2f}% and {np.median(new):.2f}%, "
            f"mean {old.mean():.2f}% and {new.mean():.2f}%. By over a point, {(new < old - 1).sum()} are "
            f"better and {(new > old + 1).sum()} worse."
        )
    return no_worse and ours[:, 2].all() and np.median(ours[:, 0]) < np.median(line[:, 0])


def borrowing(nodes, load, power_w, _):
    """Each node in turn keeps only its samples at low load, and the others keep all of theirs."""
    valid = np.isfinite(load) & (power_w > 0)
    whole = {
        node: one.measured for node, one in fit_nodes(nodes, load, power_w, True).items() if one.measured
    }
    cut = fit_nodes(nodes, load, power_w, load < LOW_LOAD)
    high = {node: np.flatnonzero(valid & (nodes == node) & (load >= HIGH_LOAD)) for node in whole}
    # A node whose sensor is faulty has no true watts to be judged by.
    judged = [node for node in whole if cut[node].measured and len(high[node]) >= MIN_HIGH_READINGS]
    rng = np.random.default_rng(0)

    def error_pct(node, peers, same_model=True):
        curve_w = complete(cut[node].measured, peers, WALL, same_model).power_w
        return 100 * np.abs(along(curve_w)(load[high[node]]) / power_w[high[node]] - 1).mean()

    def drawn(peers, count, bad=0):
        chosen = [peers[place] for place in rng.choice(len(peers), count + bad, replace=False)]
        # The worst kind of bad peer: right when idle, so that it is believed, and far too high under load.
        spoilt = [one._replace(power_w=list(one.power_w * (1 + 2 * CURVE_LOADS))) for one in chosen[count:]]
        return chosen[:count] + spoilt

    halved = True
    for title, prefix in (("Rack 24", HELD_OUT), ("Both racks", "")):
        fleet = {node: one for node, one in whole.items() if node.startswith(prefix)}
        errors = {}
        for node in (tested := [node for node in judged if node in fleet]):
            others = [one for other, one in fleet.items() if other != node][:MAX_PEERS]
            busy = [one for one in others if one.high >= HIGH_LOAD]
            found = {
                "none": [error_pct(node, [])],
                "all others": [error_pct(node, others)],
                "all others, model not named": [error_pct(node, others, same_model=False)],
            }
            for count, bad in ((1, 0), (2, 0), (3, 0), (5, 0), (1, 1), (2, 1), (4, 1)):
                name = f"{count} that saw high load" + ", and a bad one" * bad
                found[name] = [error_pct(node, drawn(busy, count, bad)) for _ in range(DRAWS)]
            for name, values in found.items():
                errors.setdefault(name, []).extend(values)
        busy_count = sum(one.high >= HIGH_LOAD for one in fleet.values())
        common.print_table(
            f"{title}: error at {HIGH_LOAD:.0%} load or more, of {len(tested)} nodes cut to under "
            f"{LOW_LOAD:.0%}. {len(fleet)} nodes have a curve, and {busy_count} of them saw high load.",
            ("Peers", "Median", "Mean", "90th percentile"),
            (
                (name, *(f"{one:.1f}%" for one in (np.median(pct), np.mean(pct), np.quantile(pct, 0.9))))
                for name, pct in errors.items()
            ),
        )
        halved &= all(of(errors["all others"]) <= of(errors["none"]) / 2 for of in (np.median, np.mean))
    return halved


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
    database = Database("sqlite://")
    database.upgrade()
    idle, busy = (fit(loads, 100 + 200 * loads).measured for loads in (load / 20, load))
    curve = HostCurve("new", 0, WALL, 64, "ok", busy.power_w, model="one model", basis=Basis(*busy, [], 0))
    with database.transaction():
        for number in range(10_000):
            save_curve(database, replace(curve, host=f"host-{number}"))
    start_s = time.process_time()
    for _ in range(50):
        complete(idle, load_peers(database, curve, MAX_PEERS), WALL, same_model=True)
    print(
        f"Borrowing among 10,000 hosts, on SQLite: {(time.process_time() - start_s) / 50 * 1000:.1f} ms more"
    )


if __name__ == "__main__":
    telemetry = texas_tech()
    met = [next_day(*telemetry), borrowing(*telemetry), extrapolation()]
    speed()
    sys.exit(0 if all(met) else "A target was missed.")
