"""Draws energy against refused or held requests as a small SVG."""

import math
from collections.abc import Mapping, Sequence
from xml.sax.saxutils import escape

WIDTH, HEIGHT = 640, 420
LEFT, RIGHT, TOP, BOTTOM = 60, 620, 70, 370
COLORS = ("#1b7837", "#b35806", "#542788")
REFUSED_TICKS_PCT = (0, 0.01, 0.1, 1, 10)
LINEAR_BELOW_PCT = 0.005  # the axis is logarithmic above this, and still has a place for 0


def tradeoff_svg(
    series: Mapping[str, Sequence[tuple[str, float, float]]],
    requests_title: str = "Refused, of the VMs that an always-on cloud serves",
    energy_step: float = 0.25,
    crowded_px: float = 15,  # a label goes below its point if the next point is nearer than this
) -> str:
    """Each point is a label, a percentage of the requests, and the energy as a multiple of the floor."""
    most = max(energy for points in series.values() for *_, energy in points)
    steps = math.ceil((most - 1) / energy_step + 0.2)
    highest = 1 + steps * energy_step

    def x(pct: float) -> int:
        share = math.asinh(pct / LINEAR_BELOW_PCT) / math.asinh(REFUSED_TICKS_PCT[-1] / LINEAR_BELOW_PCT)
        return round(LEFT + (RIGHT - LEFT) * share)

    def y(times_floor: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * (times_floor - 1) / (highest - 1))

    def text(at_x: int, at_y: int, words: str, anchor: str = "start", color: str = "#222") -> str:
        return f'<text x="{at_x}" y="{at_y}" text-anchor="{anchor}" fill="{color}">{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(10, TOP - 14, "Energy, times the floor"),
        text((LEFT + RIGHT) // 2, BOTTOM + 38, requests_title, "middle"),
    ]
    for pct in REFUSED_TICKS_PCT:
        parts.append(f'<path d="M{x(pct)} {TOP}V{BOTTOM}" stroke="#ccc"/>')
        parts.append(text(x(pct), BOTTOM + 18, f"{pct:g}%", "middle"))
    for tick in (1 + step * energy_step for step in range(steps + 1)):
        parts.append(f'<path d="M{LEFT} {y(tick)}H{RIGHT}" stroke="#ccc"/>')
        parts.append(text(LEFT - 8, y(tick) + 4, f"{tick:.2f}", "end"))
    for number, ((name, points), color) in enumerate(zip(series.items(), COLORS, strict=False)):
        line = " ".join(f"{x(pct)},{y(energy)}" for _, pct, energy in points)
        parts.append(text(RIGHT, 20 + 17 * number, name, "end", color))
        parts.append(f'<polyline points="{line}" fill="none" stroke="{color}" stroke-width="2"/>')
        for (label, pct, energy), after in zip(points, [*points[1:], None], strict=True):
            crowded = after and math.dist((x(pct), y(energy)), (x(after[1]), y(after[2]))) < crowded_px
            parts.append(f'<circle cx="{x(pct)}" cy="{y(energy)}" r="4" fill="{color}"/>')
            parts.append(text(x(pct) + 6, y(energy) + (10 if crowded else -8), label, color=color))
    return "\n".join([*parts, "</svg>\n"])
