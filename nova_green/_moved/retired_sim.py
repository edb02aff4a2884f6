"""Parts of the simulator, the trainers and the placement core that only callers of earlier releases use."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np

from nova_green.console import progress
from nova_green.core.placement.features import forecast_features
from nova_green.core.site.thermal import SLOT_S
from nova_green.core.units import DAY_S

OWN_INPUTS = {"queue": ("trace",), "multisite": ("trace", "fleet", "pv"), "pools": ("trace", "day")}
DEFERRAL_CHOICES = 8  # random start times for each VM. With the very best, all would start in one burst.


def outlook_features(hosts: Any, request: Any, outlook: Any) -> Any:
    return forecast_features(hosts, request, outlook)


def say(line: str) -> None:
    progress(line)


def load_signal(trace: Any) -> Any:
    """The vCPUs in use, for a grid that is the same all day: work then moves to the quieter hours."""
    times_s, vcpus = importlib.import_module("nova_green_sim.inputs.trace").demand(trace, trace.vcpus)
    slots_s = np.arange(trace.span_s // SLOT_S + 1) * SLOT_S
    tariff = importlib.import_module("nova_green_sim.cloud.tariffs").Tariff
    return tariff(vcpus[np.searchsorted(times_s, slots_s, side="right") - 1], "")


def deferred(trace: Any, waiting: Any, within_s: float, signal: Any, rng: np.random.Generator) -> Any:
    """Each picks its start by the signal of the day before. None is pushed past the end of the trace."""
    run_s = trace.end_s - trace.arrival_s
    vms = np.flatnonzero(waiting & (trace.arrival_s >= DAY_S) & (trace.end_s < trace.span_s))
    most_s = np.minimum(within_s, trace.span_s - trace.end_s[vms])
    waits_s = np.floor(rng.random((len(vms), DEFERRAL_CHOICES)) * most_s[:, None])
    waits_s[:, 0] = 0
    yesterday_s = trace.arrival_s[vms, None] + waits_s - DAY_S
    forecast = signal.mean(yesterday_s, yesterday_s + run_s[vms, None]).round(9)
    delay_s = np.zeros(len(run_s))
    delay_s[vms] = waits_s[np.arange(len(vms)), forecast.argmin(axis=1)]
    return trace._replace(arrival_s=trace.arrival_s + delay_s, end_s=trace.end_s + delay_s)


def compare_queue(
    scenario_name: str | None, overrides: dict[str, Any], report_path: Path | None, workers: Any = None
) -> Any:
    return _compare("queue", scenario_name, overrides, report_path, workers)


def compare_pools(
    scenario_name: str | None, overrides: dict[str, Any], report_path: Path | None, workers: Any = None
) -> Any:
    return _compare("pools", scenario_name, overrides, report_path, workers)


def compare_multisite(
    name: str | None, overrides: dict[str, Any], report: Path | None = None, workers: Any = None
) -> Any:
    return _compare("multisite", name, overrides, report, workers)


def _compare(
    base: str, name: str | None, overrides: dict[str, Any], report: Path | None, workers: Any
) -> Any:
    # By name, because nova_green must not depend on the simulator.
    scenario = (
        importlib.import_module("nova_green_sim.scenarios").SCENARIOS[base].load(name or base, **overrides)
    )
    compare = importlib.import_module(f"nova_green_sim.{base}.compare").compare_policies
    return compare(scenario, report, workers) if workers else compare(scenario, report)
