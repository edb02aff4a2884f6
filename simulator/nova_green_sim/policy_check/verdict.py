"""Paired comparisons of a candidate with its rivals."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nova_green.core.arrays import Floats
from nova_green_sim.confidence import half_width

CANDIDATE, CURRENT = "candidate", "current"
GAIN, SAME, LOSS = "gain", "no loss", "LOSS"


class Figure(NamedTuple):
    """Less is better."""

    name: str
    # A mean loss beyond the sum of these fails, even where it might be chance.
    margin_share: float = 0.0  # of the rival's figure
    margin: float = 0.0
    is_traded: bool = False  # some of it is given up for the aim, so only the margin counts


class Evidence(NamedTuple):
    scope: str
    figures: tuple[Figure, ...]  # the aim, then what tells of work left undone, then any others
    results: Mapping[str, Floats]  # [pair, figure], for CANDIDATE, CURRENT and each rule


def verdicts(evidence: Evidence) -> list[dict[str, Any]]:
    results = evidence.results
    rules = {
        name: result.mean(axis=0) for name, result in results.items() if name not in (CANDIDATE, CURRENT)
    }
    # A rule that saves by leaving work undone is no fair bar.
    undone = evidence.figures[1]
    most_undone = min(means[1] for means in rules.values()) * (1 + undone.margin_share) + undone.margin
    best = min(rules, key=lambda name: (bool(rules[name][1] > most_undone), rules[name][0]))
    rows = []
    for rival, label in ((CURRENT, "the current policy"), (best, f"the best rule, {best}")):
        for column, figure in enumerate(evidence.figures):
            ours, theirs = results[CANDIDATE][:, column], results[rival][:, column]
            change, uncertainty = float((ours - theirs).mean()), half_width(ours - theirs)
            margin = figure.margin + figure.margin_share * abs(theirs.mean())
            # Rounding alone must not make a difference significant.
            is_significant = abs(change) > uncertainty + 1e-9 * max(abs(theirs.mean()), 1)
            is_loss = change > margin or (change > 0 and is_significant and not figure.is_traded)
            rows.append(
                {
                    "against": label,
                    "figure": figure.name,
                    "candidate": _rounded(ours.mean()),
                    "rival": _rounded(theirs.mean()),
                    "change": _rounded(change),
                    "interval_95": _rounded(uncertainty),
                    "change_pct": round(float(100 * change / abs(theirs.mean())), 2) + 0.0
                    if theirs.mean()
                    else None,
                    "verdict": LOSS if is_loss else GAIN if is_significant and change < 0 else SAME,
                }
            )
    return rows


def _rounded(value: float) -> float:
    return float(f"{value:.5g}") + 0.0
