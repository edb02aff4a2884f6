"""Parts of the simulator, the trainers and the placement core that only callers of earlier releases use."""

import importlib
from pathlib import Path
from typing import Any

from nova_green.console import progress
from nova_green.core.placement.features import forecast_features

OWN_INPUTS = {"queue": ("trace",), "multisite": ("trace", "fleet", "pv"), "pools": ("trace", "day")}


def outlook_features(hosts: Any, request: Any, outlook: Any) -> Any:
    return forecast_features(hosts, request, outlook)


def say(line: str) -> None:
    progress(line)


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
