"""The saving that the accounts report, against the truth of a second, stock run of the simulator.

benchmarks/savings.py [accuracy] [nothing_acts] [shadow]    all parts by default

It exits 1 if a target is missed. The accounts see only what a controller would: allocations, loads, states
and noisy meters. They learn the curves with the controller's own fit.
"""

import functools
import itertools
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from common import print_table, run_parts
from consolidation import IDENTICAL, MIXED, huawei
from production import HOLDING, measured_use

from nova_green.accounts.hours import HOURS, OBSERVED, SAMPLED, Records, saved_by_cause
from nova_green.accounts.machines import KnownHost, describe_machines
from nova_green.accounts.settlement import REVISED_DAYS, settle
from nova_green.core.arrays import Floats
from nova_green.core.power import power_w
from nova_green.core.scopes import WALL
from nova_green.core.units import DAY_S, HOUR_S, J_PER_KWH
from nova_green.curves import peers, window
from nova_green.curves.fit import fit_curve
from nova_green_sim.cloud import run
from nova_green_sim.cloud.controller import Control
from nova_green_sim.cloud.engine import NOWHERE, State, World, world_of
from nova_green_sim.cloud.production import production_world
from nova_green_sim.cloud.scenario import NO_LOAD_LIMIT

CASES = ("production, five models", "production, 60 identical", "realistic, five models")
FIRST_DAYS, DRAWS, DAYS = (0, 9), 5, 10  # each stretch of the trace is metered in several ways
RUNS = DRAWS * len(FIRST_DAYS)
STEP_S, SAMPLE_EVERY = 60.0, 5
NOISE, UNMETERED = 0.03, 0.1
MOST_ERROR, LEAST_COVERED = 0.05, 0.9


class Log(NamedTuple):
    """By step and host."""

    energy_kwh: Floats
    load: Floats
    vcpus: Floats
    ram_gb: Floats
    is_on: Floats
    is_off: Floats
    guest_squares: Floats


def case_world(case: str, first_day: int) -> tuple[World, Control]:
    day = huawei().arrival_s / DAY_S
    trace = huawei().take((day >= first_day) & (day < first_day + DAYS + 0.1))
    if case.startswith("realistic"):
        return world_of(MIXED, trace), Control(300.0, consolidation=NO_LOAD_LIMIT)
    fleet = IDENTICAL if "identical" in case else MIXED
    return production_world(fleet, trace, measured_use()), HOLDING


def logged(world: World, policy: str, control: Control | None) -> Log:
    rows: list[Floats] = []

    def placer(world: World, state: State) -> Callable[[float], None]:
        place_to, fleet = run._placer(world, state, run.find_policy(policy)), world.fleet
        squares = np.zeros(len(fleet.cpus))

        def place_and_log(until_s: float) -> None:
            while (due_s := len(rows) * STEP_S) <= until_s:
                place_to(due_s)
                load = state.busy_cpus / fleet.cpus
                now_w = np.where(state.in_service, power_w(fleet.curves_w, load), state.out_of_service_w)
                total_kwh = (state.energy_j + now_w * (due_s - state.changed_s)) / J_PER_KWH
                is_off = ~state.in_service & (state.out_of_service_w == fleet.sleep_w)
                is_on = state.in_service | (state.out_of_service_w == fleet.curves_w[:, 0])
                if len(rows) % SAMPLE_EVERY == 0:
                    vms = np.flatnonzero((state.host_of != NOWHERE) & (world.trace.end_s > due_s))
                    squares[:] = np.bincount(state.host_of[vms], state.vm_busy_cpus[vms] ** 2, len(load))
                allocated = state.vcpus_used, state.ram_used_gb
                rows.append(np.array([total_kwh, load, *allocated, is_on, is_off, squares]))
            place_to(until_s)

        return place_and_log

    run.simulate(world, placer, control)
    steps = int(DAYS * DAY_S / STEP_S)
    total_kwh, *others = np.array(rows[: steps + 1]).transpose(1, 0, 2)
    return Log(np.diff(total_kwh, axis=0), *(one[1:] for one in others))


def stock_of(world: World) -> Log:
    return logged(world._replace(sleep_after_s=np.inf, load_limit=np.inf), "spread", None)


def learn(world: World, log: Log, gains: Floats, days: int, rng: np.random.Generator) -> Records:
    """The curves as they stand after some days. A gain of 0 is a host without a meter."""
    fleet, steps, own = world.fleet, np.arange(0, int(days * DAY_S / STEP_S), SAMPLE_EVERY), {}
    for host in np.flatnonzero(gains):
        seen = steps[log.is_on[steps, host] > 0]
        load = log.load[seen, host].clip(0, 1)
        true_w = power_w(np.tile(fleet.curves_w[host], (len(seen), 1)), load)
        samples = window.make_samples(seen, load, true_w * gains[host] * rng.normal(1, NOISE, len(seen)))
        if curve := fit_curve(samples, WALL).measured:
            own[host] = curve
    hosts = []
    for host, model in enumerate(fleet.model):
        known = KnownHost(fleet.cpus[host], fleet.vcpus[host], fleet.ram_gb[host], f"model {model}")
        if host in own:
            others = [curve for other, curve in own.items() if other != host and fleet.model[other] == model]
            whole = peers.complete(own[host], others, WALL, same_model=True)
            is_typical = peers.Source.TYPICAL_SERVER in whole.rest_from
            known = known._replace(
                measured=own[host]._replace(power_w=whole.power_w), rest_is_typical=is_typical
            )
        hosts.append(known)
    return describe_machines(hosts, float(fleet.sleep_w[0]))


def accounts_of(world: World, log: Log, number: int, is_shadow: bool = False) -> Records:
    """Each meter has its own lasting error, besides that of each reading. No BMC is read."""
    rng, count = np.random.default_rng(number), len(world.fleet.cpus)
    gains = rng.normal(1, NOISE, count)
    gains[rng.choice(count, round(UNMETERED * count), replace=False)] = 0

    def hourly(values: Floats) -> Floats:
        return values.reshape(DAYS * HOURS, -1, count).sum(axis=1)

    observed, sampled = np.zeros((DAYS * HOURS, count), OBSERVED), np.zeros((DAYS * HOURS, count), SAMPLED)
    observed["on_s"], observed["off_s"] = hourly(log.is_on) * STEP_S, hourly(log.is_off) * STEP_S
    observed["switching_s"] = HOUR_S - observed["on_s"] - observed["off_s"]
    observed["vcpu_s"], observed["ram_gb_s"] = hourly(log.vcpus) * STEP_S, hourly(log.ram_gb) * STEP_S
    observed["guest_cpu_s"] = hourly(log.load * world.fleet.cpus) * STEP_S
    observed["guest_squares_s"] = hourly(log.guest_squares) * STEP_S
    observed["shadow_s"] = HOUR_S * is_shadow
    sampled["running_s"], sampled["load_s"] = observed["on_s"], hourly(log.load.clip(0, 1)) * STEP_S
    sampled["metered_s"] = observed["on_s"] * (gains > 0)
    sampled["energy_kwh"] = hourly(log.energy_kwh * log.is_on * gains * rng.normal(1, NOISE, log.load.shape))

    # Each day is last revised with the curves of a week later. Here all get the poorer ones of the first day.
    return settle(learn(world, log, gains, 1 + REVISED_DAYS, rng), observed, sampled)[0]


class Result(NamedTuple):
    stock_kwh: float
    true_kwh: float
    reported_kwh: float
    error_kwh: float
    metered_share: float


def result_of(stock: Log, ours: Log, accounts: Records) -> Result:
    sums = {name: accounts[name].sum() for name in accounts.dtype.names}
    reported_kwh = sum(saved_by_cause(sums | {"deferral_kwh": 0.0}).values())
    stock_kwh, share = stock.energy_kwh.sum(), sums["metered_kwh"] / sums["used_kwh"]
    return Result(stock_kwh, stock_kwh - ours.energy_kwh.sum(), reported_kwh, sums["error_kwh"], share)


@functools.cache
def runs_of(case: str, first_day: int) -> tuple[World, Log, Log]:
    """Its world, our run and the stock run."""
    world, control = case_world(case, first_day)
    return world, logged(world, "learned", control), stock_of(world)


def results_of(acting: bool) -> dict[str, Result]:
    """By case, with an array for each field."""
    results = {}
    for case in CASES:
        found = []
        for first_day, draw in itertools.product(FIRST_DAYS, range(DRAWS)):
            world, ours, stock = runs_of(case, first_day)
            log = ours if acting else stock
            found.append(result_of(stock, log, accounts_of(world, log, first_day * DRAWS + draw)))
        results[case] = Result(*np.array(found).T)
    return results


def accuracy() -> bool:
    rows, met = [], True
    for case, result in results_of(acting=True).items():
        errors = result.reported_kwh / result.true_kwh - 1
        covered = np.abs(result.reported_kwh - result.true_kwh) <= result.error_kwh
        met &= np.abs(errors).max() <= MOST_ERROR and covered.mean() >= LEAST_COVERED
        rows.append(
            (
                *(case, f"{result.true_kwh.mean():,.0f}", f"{result.reported_kwh.mean():,.0f}"),
                f"{errors.min():+.1%} to {errors.max():+.1%}",
                f"±{(result.error_kwh / result.reported_kwh).mean():.1%}",
                *(f"{covered.sum()} of {RUNS}", f"{result.metered_share.mean():.0%}"),
            )
        )
    header = ("case", "true saving, kWh", "reported", "error", "interval", "covers the truth", "metered")
    print_table(f"{RUNS} runs of {DAYS} days: within {MOST_ERROR:.0%}", header, rows)
    return met


def nothing_acts() -> bool:
    rows, met = [], True
    for case, result in results_of(acting=False).items():
        shares, within = (
            result.reported_kwh / result.stock_kwh,
            np.abs(result.reported_kwh) <= result.error_kwh,
        )
        met &= within.all()
        interval = f"±{(result.error_kwh / result.stock_kwh).mean():.1%}"
        rows.append(
            (case, f"{shares.min():+.1%} to {shares.max():+.1%}", interval, f"{within.sum()} of {RUNS}")
        )
    print_table(
        "Stock Nova, in shares of its energy", ("case", "reported saving", "interval", "within it"), rows
    )
    return met


def shadow() -> bool:
    rows = []
    for case in CASES:
        world, _, stock = runs_of(case, FIRST_DAYS[0])
        placed = logged(world._replace(sleep_after_s=np.inf), "learned", None)
        would_kwh = accounts_of(world, stock, 0, is_shadow=True)["would_save_kwh"].sum()
        stock_kwh = stock.energy_kwh.sum()
        rows.append((case, f"{1 - placed.energy_kwh.sum() / stock_kwh:.1%}", f"{would_kwh / stock_kwh:.1%}"))
    print_table("What the weigher alone would save", ("case", "true", "reported in shadow mode"), rows)
    return True


if __name__ == "__main__":
    sys.exit(run_parts((accuracy, nothing_acts, shadow), sys.argv[1:], __doc__))
