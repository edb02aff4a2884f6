"""The report of a placement scenario."""

from collections.abc import Sequence
from pathlib import Path

from nova_green_sim.engine import SLEEP_AFTER_S, World
from nova_green_sim.report import write_report
from nova_green_sim.run import Outcome
from nova_green_sim.scenario import Scenario


def write_placement_report(
    path: Path,
    scenario: Scenario,
    world: World,
    columns: Sequence[str],
    rows: Sequence[Sequence[object]],
    outcomes: Sequence[Outcome],
) -> None:
    """From the recorded outcomes of the scenario's policies."""
    runs = zip(scenario.policies, outcomes, strict=True)
    timelines = [outcome.recorder.timeline(name) for name, outcome in runs if outcome.recorder]
    title = f"Placement policies on {Path(scenario.name).name}"
    write_report(path, title, columns, rows, timelines, notes=_notes(scenario, world))


def _notes(scenario: Scenario, world: World) -> list[str]:
    fleet = f" from {scenario.fleet.name}" if scenario.fleet else ""
    work = f"from {scenario.trace.name}" if scenario.trace else f"generated with seed {scenario.seed}"
    if not scenario.sleep:
        sleep = "No host sleeps."
    elif scenario.wake_time_s:
        sleep = f"A host takes {scenario.wake_time_s:g} s to wake."
    else:
        sleep = (
            "The ideal case, which overstates what a real cloud saves: "
            f"a host sleeps after {SLEEP_AFTER_S:g} s empty, and wakes at once."
        )
    moves = " VMs are moved to consolidate them." if scenario.consolidate else ""
    return [f"Simulated: {len(world.fleet.cpus):,} hosts{fleet}, and requests {work}.", sleep + moves]
