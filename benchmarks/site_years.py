"""The site policy with and without forecasts, on the fast engine and in the faithful mode.

benchmarks/site_years.py [years] [days] [real] [parity] [defaults] [headline]

All by default; exits 1 if a target is missed. The faithful mode takes most of an hour for a year, so only
`headline` runs a whole one, and `parity` compares the two engines on every twelfth day of each.
"""

import csv
import gzip
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from common import data_file, print_table, run_parts
from parasol import LP_CHOICES, RULE_CHOICES, learned, setup_of, tuned, verdict

from nova_green.core.site.solar_rule import SolarRule
from nova_green.core.sleep.settings import ActivationSettings
from nova_green_sim.site import forecast_errors
from nova_green_sim.site.lp import LpRule
from nova_green_sim.site.run import Fifo, Score, evaluate, score, simulate
from nova_green_sim.site.scenario import TEST_DAYS, SleepSettings
from nova_green_sim.site.setup import Setup
from nova_green_sim.site.world import NO_FORECASTS, Sky, Trial

LYNGBY, ELIA = (
    "weather_solar/dtu_lyngby_2016_1min.csv.gz",
    "weather_solar/elia_solar_forecast_2023-2024.csv.gz",
)
NEW_YORK_GRID = "grid/US-NY-NYIS_2023_{}_hourly.csv.gz"
# Each case's inputs, and the shares of lp's saving that are wanted without and with a forecast.
CASES: dict[str, tuple[dict[str, Any], float, float]] = {
    "New York": ({}, 0.9, 0.95),
    "Phoenix": ({"weather": data_file("weather_solar/USA_AZ_Phoenix-Sky.Harbor.epw.gz")}, 0.9, 0.95),
    "Lyngby": ({"weather": data_file(LYNGBY)}, 0.9, 0.95),
    "cost": ({"solar_kw": 0, "objective": "cost", "price": data_file(NEW_YORK_GRID.format("price"))}, 0, 0.9),
    "carbon": (
        {"solar_kw": 0, "objective": "carbon", "carbon": data_file(NEW_YORK_GRID.format("carbon"))},
        0,
        0,
    ),
}
SAMPLE_STEP, FORECAST_SEEDS = 12, 10


def blind(trial: Trial) -> Trial:
    return trial._replace(world=trial.world._replace(forecasts=NO_FORECASTS))


def sample_of(setup: Setup) -> Trial:
    days = slice(SAMPLE_STEP // 2, None, SAMPLE_STEP)
    return replace(
        setup,
        dates=setup.dates[days],
        solar_w=setup.solar_w[days],
        outside_c=setup.outside_c[days],
        tariffs={name: values[days] for name, values in setup.tariffs.items()},
        forecast=setup.forecast and Sky._make(part[days] for part in setup.forecast),
    ).trial()


def saving(ours: Score, fifo: Score) -> float:
    return 1 - ours.objective / fifo.objective


def safe(one: Score) -> bool:
    return not one.hot_slots and not one.late_jobs


def years() -> bool:
    """The baselines are tuned on a sample of the very year that they are judged on, which favours them."""
    rows, checks = [], {}
    for name, (inputs, *wanted) in CASES.items():
        trial, sample = setup_of(**inputs).trial(), [sample_of(setup_of(**inputs))]
        fifo, rule = evaluate(trial, Fifo()), evaluate(trial, tuned(SolarRule(), RULE_CHOICES, sample))
        lp = max(
            saving(evaluate(trial, one), fifo) for one in {LpRule(), tuned(LpRule(), LP_CHOICES, sample)}
        )
        cells = [name, f"{fifo.objective:,.0f}", f"{lp:.1%}", f"{saving(rule, fifo):.1%}"]
        for label, one, least in zip(("no forecast", "forecast"), (blind(trial), trial), wanted, strict=True):
            ours = evaluate(one, learned())
            share = saving(ours, fifo) / lp
            cells.append(f"{saving(ours, fifo):.1%} ({share:.1%})")
            checks[f"{name}, {label}: {least:.0%} of lp ({share:.1%})"] = share >= least
            checks[f"{name}, {label}: not hot or late, and urgent p99 {ours.urgent_p99_s:.0f} s"] = safe(ours)
        rule_free = {"urgent_reserve": -1.0, "min_ac_on_s": 0.0, "min_ac_off_s": 0.0}
        bare = trial._replace(world=trial.world._replace(guards=trial.world.guards._replace(**rule_free)))
        unguarded = saving(evaluate(bare, learned()), fifo)
        rows.append([*cells, f"{unguarded:.1%} ({unguarded / lp:.1%})"])
        print(rows[-1], flush=True)
    header = ("case", "fifo", "lp", "solar-rule", "no forecast", "forecast", "no reserve or AC times")
    print_table("Savings against fifo over a year, and their share of lp's", header, rows)
    return verdict(checks)


def days() -> bool:
    """One forecast is one draw of its errors, so each day has several."""
    rows, checks, setup = [], {}, setup_of()
    for day, kind in TEST_DAYS.items():
        trial = setup.on(day).trial()
        fifo, scores = evaluate(trial, Fifo()), []
        for seed in range(FORECAST_SEEDS):
            forecast = forecast_errors.synthetic_forecast(
                setup.outcome, "energy", np.random.default_rng(seed)
            )
            scores.append(evaluate(replace(setup, forecast=forecast).on(day).trial(), learned()))
        savings = [saving(one, fifo) for one in scores]
        others = (
            evaluate(blind(trial), learned()),
            evaluate(trial, learned()),
            evaluate(trial, learned(), SleepSettings()),
        )
        shares = (np.mean(savings), min(savings), *(saving(one, fifo) for one in others))
        rows.append((f"{day}, {kind}", f"{fifo.grid_kwh:.1f}", *(f"{share:.1%}" for share in shares)))
        least = 0.32 if "sunny" in kind else -0.01
        checks[f"{day}: saves {least:.0%} on average"] = np.mean(savings) >= least
        checks[f"{day}: the faithful mode is within 2 points"] = shares[-1] >= shares[-2] - 0.02
        checks[f"{day}: not hot or late"] = all(map(safe, (*scores, *others)))
    header = ("day", "fifo kWh", "mean", "worst", "no forecast", "one forecast", "the same, faithful")
    print_table(f"Savings against fifo, with {FORECAST_SEEDS} forecasts", header, rows)
    return verdict(checks)


def elia_setup(year: int) -> Setup:
    """Belgium's output and its forecast of 11:00 the day before, scaled to Parasol, with Lyngby's air."""
    with tempfile.TemporaryDirectory() as folder, gzip.open(data_file(ELIA), "rt") as source:
        lines = ["time,power_w,forecast_w"]
        for row in csv.DictReader(source):
            cells = row["measured"], row["dayahead11hforecast"], row["monitoredcapacity"]
            if row["time_utc"].startswith(str(year)) and all(cells):
                measured, forecast, capacity = map(float, cells)
                lines.append(f"{row['time_utc']}Z,{6500 * measured / capacity},{6500 * forecast / capacity}")
        (path := Path(folder, "elia.csv")).write_text("\n".join(lines))
        return setup_of(
            weather=data_file(LYNGBY), pv=path, pv_forecast=path, solar_kw=6.5, synthetic_forecast=False
        )


def real() -> bool:
    """The synthetic errors were fitted to 2023, and 2024 was used for nothing else."""
    rows = []
    for year in (2023, 2024):
        setup = elia_setup(year)
        assert setup.forecast
        trial, outcome_w = setup.trial(), setup.solar_w
        clear_w = forecast_errors.clear_sky_w(outcome_w)
        day = clear_w > 0.1 * clear_w.max(axis=1, keepdims=True)
        forecasts_w = (
            setup.forecast.solar_w,
            forecast_errors.solar_forecast_w(outcome_w, np.random.default_rng(0)),
        )
        errors = (
            np.sqrt(np.nanmean((one - outcome_w)[day] ** 2)) / outcome_w[day].mean() for one in forecasts_w
        )
        scores = [evaluate(trial, Fifo()), evaluate(blind(trial), learned()), evaluate(trial, learned())]
        rows.append(
            (year, *(f"{error:.0%}" for error in errors), *(f"{one.grid_kwh:,.0f}" for one in scores))
        )
    print_table("Elia", ("year", "real error", "synthetic", "fifo kWh", "no forecast", "real forecast"), rows)
    is_less = scores[2].grid_kwh < scores[1].grid_kwh
    return verdict({"2024: less with the real forecast": is_less, "not hot or late": all(map(safe, scores))})


def both_engines(name: str, trial: Trial, settings: SleepSettings) -> bool:
    fifo, fast = evaluate(trial, Fifo()), evaluate(trial, learned())
    state, run_s = simulate(trial.world, learned(), settings)
    ours, days = score(trial, state), len(state.meters) / 288
    urgent = (trial.world.jobs.deadline_s == 0).sum()
    gap = saving(fast, fifo) - saving(ours, fifo)
    print(
        f"{name}, {days:.0f} days: fifo {fifo.objective:,.1f}, fast {saving(fast, fifo):.2%}, "
        f"faithful {ours.objective:,.1f} or {saving(ours, fifo):.2%}, gap {100 * gap:.2f} points; "
        f"{ours.hot_slots} hot, {ours.late_jobs} late; urgent p99 {ours.urgent_p99_s:.0f} s, "
        f"{state.now['refused'][0] / urgent:.2%} refused; "
        f"{ours.wakes / days:.0f} wakes a day; {run_s / days:.1f} s a day",
        flush=True,
    )
    return safe(ours) and gap <= 0.02


def parity() -> bool:
    samples = {
        name: sample_of(setup_of(**inputs)) for name, (inputs, *_) in CASES.items() if name != "carbon"
    }
    samples["New York, no forecast"] = blind(samples.pop("New York"))
    return all([both_engines(name, trial, SleepSettings()) for name, trial in samples.items()])  # noqa: C419


def defaults() -> bool:
    """What the controller's own defaults, which suit servers that boot in minutes, would save."""
    both_engines(
        "default options", sample_of(setup_of()), SleepSettings(**asdict(ActivationSettings()), settle_s=60)
    )
    return True


def headline() -> bool:
    return both_engines("New York", setup_of().trial(), SleepSettings())


def main(*names: str) -> int:
    return run_parts((years, days, real, parity, defaults, headline), names, __doc__)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
