"""The report of a placement scenario."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from nova_green.report import words
from nova_green.report.opening import Opening, Saving, tenants_figure
from nova_green_sim.cloud.engine import NOWHERE, SLEEP_AFTER_S, World
from nova_green_sim.cloud.period import shortness_warnings
from nova_green_sim.cloud.run import Outcome
from nova_green_sim.cloud.scenario import Scenario
from nova_green_sim.inputs.closing_row import closing_rows
from nova_green_sim.report.openings import Run, energy_opening
from nova_green_sim.report.page import write_report

STEP_NAMES = {
    "stock": "Stock Nova",
    "weigher": "+ placement",
    "sleep": "+ host sleep",
    "consolidation": "+ consolidation",
    "deferral": "+ deferral",
}
BOUND_NOTE = "The lower bound is the energy if work could be split and moved freely, and hosts slept at once."
IDEAL_CASE = (
    "This is the ideal case, which overstates what a real cloud saves: "
    f"a host sleeps after {SLEEP_AFTER_S:g} s empty, and wakes at once."
)


def write_placement_report(
    path: Path,
    scenario: Scenario,
    world: World,
    rows: Sequence[Mapping[str, object]],
    outcomes: Sequence[Outcome],
    notes: Sequence[str] = (),
    *,
    stock: Outcome | None = None,
    saving: Saving | None = None,
) -> None:
    """From recorded outcomes, each of which is named by the first cell of its row.

    The opening compares the last of them with `stock`.
    """
    # All energy is from the grid, so that column would only repeat another.
    columns = [column for column in rows[0] if column != "grid_kwh"]
    names = [str(row[columns[0]]) for row in rows]
    names = [STEP_NAMES.get(name, name) if scenario.steps else Path(name).name for name in names]
    cells = [[name, *(row[key] for key in columns[1:])] for name, row in zip(names, rows, strict=True)]
    timelines = [one.record.timeline(name) for name, one in zip(names, outcomes, strict=True) if one.record]
    title = (
        f"{'What each step saves' if scenario.steps else 'Placement policies'} on {Path(scenario.name).name}"
    )
    start = (
        None
        if scenario.start_s is None
        else datetime.fromtimestamp(scenario.start_s, UTC).replace(tzinfo=None)
    )
    subject = "nova-green" if scenario.steps else f"the policy “{names[-1]}”"
    write_report(
        path,
        title,
        columns,
        cells,
        timelines,
        start=start,
        notes=[*_notes(scenario, world), *notes, BOUND_NOTE],
        opening=_opening(scenario, world, stock, subject, outcomes[-1], saving),
    )


def held_and_refused(world: World, outcome: Outcome) -> tuple[int, int]:
    """Of the tenants' requests."""
    asked = ~closing_rows(world.trace)
    return sum(bool(asked[wait.vm]) for wait in outcome.waits), int((outcome.host_of[asked] == NOWHERE).sum())


def _opening(
    scenario: Scenario, world: World, stock: Outcome | None, name: str, ours: Outcome, saving: Saving | None
) -> Opening | None:
    if not (stock and stock.record and ours.record):
        return None
    span_s, (held, refused) = world.trace.span_s, held_and_refused(world, ours)
    stock_refused = held_and_refused(world, stock)[1]
    cautions = shortness_warnings(span_s)
    if scenario.sleep and not scenario.wake_time_s:
        cautions.append(IDEAL_CASE)
    if refused > stock_refused:
        cautions.append(
            "More requests were refused than with stock Nova, and a refused request uses no energy."
        )
    rates = {
        "price": scenario.price or scenario.price_per_kwh is not None,
        "carbon intensity": scenario.carbon or scenario.carbon_g_per_kwh is not None,
    }
    assumed = [rate for rate, is_given in rates.items() if not is_given]
    work = "a recorded" if scenario.trace else "a generated"
    return energy_opening(
        Run("stock Nova with every host on", stock.energy_kwh, stock.record.timeline("stock")),
        Run(name, ours.energy_kwh, ours.record.timeline(name)),
        span_s,
        f"{words.count(len(world.fleet.cpus), 'host')}, with {work} load.",
        tenants_figure(
            refused, held, len(ours.moves), f"Stock Nova refused {words.count(stock_refused, 'request')}."
        ),
        saving=saving,
        saving_note=f"It uses an assumed {words.listed(assumed)}." if assumed else "",
        cautions=cautions,
    )


def _notes(scenario: Scenario, world: World) -> list[str]:
    fleet = f" from {scenario.fleet.name}" if scenario.fleet else ""
    work = f"from {scenario.trace.name}" if scenario.trace else f"generated with seed {scenario.seed}"
    notes = [f"Simulated: {len(world.fleet.cpus):,} hosts{fleet}, and requests {work}."]
    if not scenario.sleep:
        notes.append("No host sleeps.")
    elif scenario.wake_time_s:
        notes.append(f"A host takes {scenario.wake_time_s:g} s to wake.")
        if scenario.hold:
            notes.append(f"A request that fits no awake host waits for up to {scenario.max_hold_s:g} s.")
    if scenario.steps:
        notes.append("Each row adds one step, and its saving is against the row above.")
    elif scenario.consolidate:
        notes.append("VMs are moved to consolidate them.")
    return notes
