"""The report of a placement scenario."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from nova_green_sim.cloud.engine import SLEEP_AFTER_S, World
from nova_green_sim.cloud.run import Outcome
from nova_green_sim.cloud.scenario import Scenario
from nova_green_sim.report.page import write_report


def write_placement_report(
    path: Path,
    scenario: Scenario,
    world: World,
    rows: Sequence[Mapping[str, object]],
    outcomes: Sequence[Outcome],
    notes: Sequence[str] = (),
) -> None:
    """From recorded outcomes, each of which is named by the first cell of its row."""
    cells = [list(row.values()) for row in rows]
    timelines = [
        one.record.timeline(str(row[0])) for row, one in zip(cells, outcomes, strict=True) if one.record
    ]
    title = (
        f"{'What each step saves' if scenario.steps else 'Placement policies'} on {Path(scenario.name).name}"
    )
    start = (
        None
        if scenario.start_s is None
        else datetime.fromtimestamp(scenario.start_s, UTC).replace(tzinfo=None)
    )
    write_report(
        path, title, list(rows[0]), cells, timelines, start=start, notes=[*_notes(scenario, world), *notes]
    )


def _notes(scenario: Scenario, world: World) -> list[str]:
    fleet = f" from {scenario.fleet.name}" if scenario.fleet else ""
    work = f"from {scenario.trace.name}" if scenario.trace else f"generated with seed {scenario.seed}"
    if not scenario.sleep:
        sleep = "No host sleeps."
    elif scenario.wake_time_s:
        sleep = f"A host takes {scenario.wake_time_s:g} s to wake."
        if scenario.hold:
            sleep += f" A request that fits no awake host waits for up to {scenario.max_hold_s:g} s."
    else:
        sleep = (
            "The ideal case, which overstates what a real cloud saves: "
            f"a host sleeps after {SLEEP_AFTER_S:g} s empty, and wakes at once."
        )
    moves = " VMs are moved to consolidate them." if scenario.consolidate and not scenario.steps else ""
    return [f"Simulated: {len(world.fleet.cpus):,} hosts{fleet}, and requests {work}.", sleep + moves]
