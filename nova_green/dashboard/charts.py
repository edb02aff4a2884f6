"""A host's power curve and a workflow's graph, as inline SVG."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from django.utils.text import Truncator

from nova_green.client import Json
from nova_green.core.jobs.dag import in_order
from nova_green.dashboard.blocks import Block
from nova_green.report.chart import MOST_GRID_STEPS, round_step

PLOT_WIDTH, PLOT_HEIGHT = 560, 220
BOX_WIDTH, BOX_HEIGHT, COLUMN_WIDTH, ROW_HEIGHT = 150, 44, 200, 60
NAME_CHARS = 18  # that fit in a box


class Box(NamedTuple):
    x: int
    y: int
    task: Json
    short_name: str


def curve(curve_w: Sequence[float], samples: Sequence[Sequence[float]]) -> Block:
    """`curve_w` is at equal steps of load. A sample is a load in percent, and watts. One may be empty."""
    points = [(100 * step / (len(curve_w) - 1), power_w) for step, power_w in enumerate(curve_w)]
    highest_w = max(power_w for _, power_w in (*points, *samples)) or 1.0
    step_w = round_step(highest_w / MOST_GRID_STEPS)
    steps = math.floor(highest_w / step_w) + 1

    def at(load_pct: float, power_w: float) -> str:
        return f"{PLOT_WIDTH * load_pct / 100:.1f} {PLOT_HEIGHT * (1 - power_w / (steps * step_w)):.1f}"

    fitted = "No curve is fitted yet"
    if curve_w:
        fitted = f"The curve goes from {curve_w[0]:.0f} W when idle to {curve_w[-1]:.0f} W at full load"
    return Block(
        "curve",
        width=PLOT_WIDTH,
        height=PLOT_HEIGHT,
        line=" ".join(at(*point) for point in points),
        dots="".join(f"M{at(*sample)}h0" for sample in samples),
        levels=[(round(PLOT_HEIGHT * (1 - one / steps)), f"{one * step_w:,g} W") for one in range(steps + 1)],
        ticks=[(PLOT_WIDTH * load_pct // 100, f"{load_pct}%") for load_pct in range(0, 101, 20)],
        description=f"{fitted}. The dots are {len(samples):,} samples of load and power.",
        points=[(f"{load_pct:.0f}%", f"{power_w:.0f} W") for load_pct, power_w in points],
    )


def graph(tasks: Sequence[Json]) -> Block:
    """Each task is in the column after that of its last parent."""
    by_name = {task["name"]: task for task in tasks}
    parents = {name: [one for one in task["after"] if one in by_name] for name, task in by_name.items()}
    boxes: dict[str, Box] = {}
    filled: Counter[int] = Counter()
    for name in in_order(parents):
        x = max((boxes[parent].x + COLUMN_WIDTH for parent in parents[name]), default=0)
        boxes[name] = Box(x, filled[x] * ROW_HEIGHT, by_name[name], Truncator(name).chars(NAME_CHARS))
        filled[x] += 1
    return Block(
        "graph",
        boxes=boxes.values(),
        arrows=[_arrow(boxes[parent], boxes[name]) for name in boxes for parent in parents[name]],
        box_width=BOX_WIDTH,
        box_height=BOX_HEIGHT,
        width=max(filled) + BOX_WIDTH,
        height=(max(filled.values()) - 1) * ROW_HEIGHT + BOX_HEIGHT,
    )


def _arrow(parent: Box, child: Box) -> str:
    start_x, start_y, end_y = parent.x + BOX_WIDTH, parent.y + BOX_HEIGHT // 2, child.y + BOX_HEIGHT // 2
    bend_x = (start_x + child.x) // 2
    return f"M{start_x} {start_y}C{bend_x} {start_y} {bend_x} {end_y} {child.x} {end_y}m-7 -4l7 4l-7 4"
