"""The table of built-in scenarios: the flags that each takes, and how it is loaded and run.

Every `nova-green` command loads this module. The engines import numba, so each is imported only to run it.
"""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from nova_green.errors import InputError
from nova_green_sim.cloud.scenario import Scenario, find_scenario
from nova_green_sim.multisite.scenario import MultisiteScenario, find_multisite_scenario
from nova_green_sim.pools.scenario import PoolsScenario, find_pools_scenario
from nova_green_sim.queue.scenario import QueueScenario, find_queue_scenario
from nova_green_sim.scenario_file import MIXED_FLEET, MULTISITE, PARASOL, POOLS, PRODUCTION, QUEUE, READ
from nova_green_sim.site.scenario import OBJECTIVES, SiteScenario, find_site_scenario
from nova_green_sim.sweep import Rows
from nova_green_sim.workers import Workers

# The flags of `--steps`, with their help. Each has the name of a scenario's key.
STEP_FLAGS = {
    "price_per_kwh": "use this constant price instead of the file of --price",
    "carbon_g_per_kwh": "use this constant carbon intensity instead of the file of --carbon",
    "deferrable_pct": "the percentage of short-lived VMs that may wait "
    "(default: only those that the trace marks)",
}
PLACEMENT_FLAGS = ("hold", "consolidate", "cpu_use", "decisions", "steps", *STEP_FLAGS)
TARIFF_FLAGS = ("carbon", "price")
# The flags of a site, each with its type, the name of its value and its help.
SITE_FLAGS: dict[str, tuple[type, str, str]] = {
    "weather": (Path, "FILE", "a file of EPW, TMY3 or measured weather (default: a year in Greensboro)"),
    "pv": (Path, "CSV", "a file of measured solar power (default: computed from the weather's irradiance)"),
    "solar_kw": (
        float,
        "KW",
        "the peak power of the solar panels, or 0 for none (default: 6.5 for 32 hosts, or --pv unscaled)",
    ),
    "carbon": (Path, "CSV", "a file with the grid's carbon intensity over time"),
    "price": (Path, "CSV", "a file with the grid's prices over time"),
    "weather_forecast": (Path, "FILE", "a forecast of the temperature and the sun, in a format of --weather"),
    "pv_forecast": (Path, "CSV", "a forecast of solar power, in a format of --pv"),
    "carbon_forecast": (Path, "CSV", "a forecast of carbon intensity, in a format of --carbon"),
    "price_forecast": (Path, "CSV", "the prices as they were known the day before, in a format of --price"),
    "synthetic_forecast": (
        bool,
        "",
        "where no file gives a forecast, make one from the outcome with realistic errors. Prices are exact",
    ),
    "objective": (str, "NAME", f"what to minimise: {', '.join(OBJECTIVES)} (default: energy)"),
    "room": (Path, "FILE", "the room's thermal constants, from `site calibrate` (default: Parasol's)"),
    "hosts": (int, "N", "the number of hosts at the site (default: 32)"),
    "day": (str, "MM-DD", "simulate this day four times, and score the third (default: all days)"),
}
# Training always uses the fast engine, so only `simulate` has this flag.
FAITHFUL = "faithful"
COMMON_FLAGS = ("fleet", "trace", "sleep", "wake_time")
# A scenario refuses those of these that it does not take. All scenarios take --seed and --policy.
ALL_FLAGS = (*COMMON_FLAGS, *PLACEMENT_FLAGS, *SITE_FLAGS, FAITHFUL)
# `compare` reads these itself. The other flags override a key of the scenario.
OUTPUT_FLAGS = ("decisions", "steps")
KEY_OF_FLAG = {"wake_time": "wake_time_s"}


class ScenarioKind(NamedTuple):
    flags: tuple[str, ...]
    refusal: str  # what the error says after the name of any other flag
    load: Callable[..., Any]  # takes a name or a file, and overrides as keywords
    compare: Callable[[Any, argparse.Namespace, Workers], Rows]  # takes what `load` returns


def _compare_cloud(scenario: Scenario, args: argparse.Namespace, workers: Workers) -> Rows:
    from nova_green_sim.cloud.compare import compare_policies
    from nova_green_sim.cloud.savings_by_step import compare_steps

    # Naming policies asks for a row for each, even of a scenario that shows steps by default.
    if args.steps or (scenario.steps and not args.policy):
        refuse_flags(args, ("decisions",), "logs one run, and cannot go with --steps")
        return compare_steps(replace(scenario, steps=True), args.report, workers)
    refuse_flags(args, (*TARIFF_FLAGS, *STEP_FLAGS), f"needs --steps, or the {PARASOL} scenario")
    return compare_policies(replace(scenario, steps=False), args.report, args.decisions, workers)


def _compare_site(scenario: SiteScenario, args: argparse.Namespace, workers: Workers) -> Rows:
    from nova_green_sim.site.compare import compare_policies

    return compare_policies(scenario, args.report, workers)


def _compare_queue(scenario: QueueScenario, args: argparse.Namespace, workers: Workers) -> Rows:
    from nova_green_sim.queue.compare import compare_policies

    return compare_policies(scenario, args.report, workers)


def _compare_multisite(scenario: MultisiteScenario, args: argparse.Namespace, workers: Workers) -> Rows:
    from nova_green_sim.multisite.compare import compare_policies

    return compare_policies(scenario, args.report, workers)


def _compare_pools(scenario: PoolsScenario, args: argparse.Namespace, workers: Workers) -> Rows:
    from nova_green_sim.pools.compare import compare_policies

    return compare_policies(scenario, args.report, workers)


_CLOUD = ScenarioKind(
    (*COMMON_FLAGS, *PLACEMENT_FLAGS, *TARIFF_FLAGS),
    f"needs the {PARASOL} scenario, or a file with base = '{PARASOL}'",
    find_scenario,
    _compare_cloud,
)
SCENARIOS = {
    MIXED_FLEET: _CLOUD,
    PRODUCTION: _CLOUD,
    PARASOL: ScenarioKind(
        (*COMMON_FLAGS, *SITE_FLAGS, FAITHFUL),
        f"is for clouds of VMs, and not for {PARASOL}",
        find_site_scenario,
        _compare_site,
    ),
    QUEUE: ScenarioKind(("trace",), f"is not for {QUEUE}", find_queue_scenario, _compare_queue),
    MULTISITE: ScenarioKind(
        ("trace", "fleet", "pv"), f"is not for {MULTISITE}", find_multisite_scenario, _compare_multisite
    ),
    POOLS: ScenarioKind(("trace", "day"), f"is not for {POOLS}", find_pools_scenario, _compare_pools),
}


def flag_name(key: str) -> str:
    return "--no-sleep" if key == "sleep" else f"--{key.replace('_', '-')}"


def refuse_flags(args: argparse.Namespace, keys: Iterable[str], reason: str) -> None:
    """Raise an error if any of these flags was given."""
    for key in keys:
        if getattr(args, key, None) is not None:
            raise InputError(f"{flag_name(key)} {reason}")


def overrides_for(args: argparse.Namespace, base: str) -> dict[str, Any]:
    """The keys that flags override, with None where no flag was given. Other scenarios' flags are refused."""
    kind = SCENARIOS[base]
    refuse_flags(args, (key for key in ALL_FLAGS if key not in kind.flags), kind.refusal)
    for key in TARIFF_FLAGS:
        if getattr(args, key, None):
            constants = (flag for flag in STEP_FLAGS if flag.startswith(key))
            refuse_flags(args, constants, f"cannot go with --{key}")
    flags = (flag for flag in ("seed", READ, *kind.flags) if flag not in OUTPUT_FLAGS)
    return {KEY_OF_FLAG.get(flag, flag): getattr(args, flag, None) for flag in flags}


def scenario_from(args: argparse.Namespace) -> Scenario:
    return find_scenario(args.scenario or MIXED_FLEET, **overrides_for(args, MIXED_FLEET))


def site_overrides(args: argparse.Namespace) -> dict[str, Any]:
    return {key: getattr(args, key, None) for key in (*SITE_FLAGS, "fleet", "trace", "sleep")} | {
        READ: getattr(args, READ, None)
    }


def site_scenario_from(args: argparse.Namespace, **overrides: Any) -> SiteScenario:
    return find_site_scenario(args.scenario or PARASOL, seed=args.seed, **site_overrides(args), **overrides)
