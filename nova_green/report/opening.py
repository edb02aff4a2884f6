"""What a report opens with: one sentence, a few large figures, and a chart of baseline against use."""

from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

from nova_green.core.units import DAY_S, WEEK_S
from nova_green.report import words
from nova_green.report.chart import PowerChart, chart_html

YEAR_S = 365 * DAY_S
# Load has a weekly rhythm. A week's trace ends with its last request, so it may be a little short.
LEAST_FOR_A_YEAR_S = 0.98 * WEEK_S
YEARLY_RATE = "Yearly rate"
TENANTS = "What tenants noticed"


class Figure(NamedTuple):
    label: str
    value: str
    detail: str = ""


class Opening(NamedTuple):
    sentence: str
    figures: Sequence[Figure]
    cautions: Sequence[str] = ()  # what a reader must know before quoting a figure
    chart: PowerChart | None = None


class Saving(NamedTuple):
    """It is negative if more was used than in the baseline."""

    kwh: float
    money: float | None = None
    co2_kg: float | None = None
    currency: str | None = None

    @property
    def energy(self) -> str:
        return f"{words.number(self.kwh)} kWh"

    @property
    def worth(self) -> list[str]:
        """The money and the CO2, as far as they are known."""
        money = [] if self.money is None else [words.money(self.money, self.currency)]
        return money + ([] if self.co2_kg is None else [words.co2(self.co2_kg)])

    def changed(self, change: Callable[[float], float]) -> "Saving":
        money, co2_kg = (None if one is None else change(one) for one in (self.money, self.co2_kg))
        return Saving(change(self.kwh), money, co2_kg, self.currency)


def against_baseline(saved_kwh: float, baseline_kwh: float, energy: str = "energy") -> str:
    """What follows "used" and comes before the baseline's name, such as "12 kWh (5%) less energy than"."""
    if (amount := words.number(abs(saved_kwh))) == "0":
        return f"as much {energy} as"
    share = ""
    if baseline_kwh > 0:
        share_pct = 100 * abs(saved_kwh) / baseline_kwh
        share = f" ({words.number(share_pct, 2 if share_pct < 99 else 4)}%)"  # nearly all is not all
    return f"{amount} kWh{share} {'less' if saved_kwh > 0 else 'more'} {energy} than"


def saving_figure(saving: Saving, label: str = "Saving", more: str = "") -> Figure:
    return Figure(label, saving.energy, f"{_that_is(saving)} {more}".strip())


def yearly_figure(saving: Saving, span_s: float) -> Figure:
    if span_s < LEAST_FOR_A_YEAR_S:
        return Figure(
            YEARLY_RATE, "Too early to say", "The period is too short. A yearly rate needs a week or more."
        )
    yearly = saving.changed(lambda amount: words.roughly(amount * YEAR_S / span_s))
    how = "It assumes that the whole year is like this period." if span_s < YEAR_S else ""
    return saving_figure(yearly, YEARLY_RATE, how)


def tenants_figure(refused: int, held: int, moves: int, more: str = "") -> Figure:
    detail = (
        f"{words.count(held, 'request')} waited for a host to wake. "
        f"Servers were moved {words.count(moves, 'time')}. {more}"
    )
    return Figure(TENANTS, f"{words.count(refused, 'request')} refused", detail.strip())


def opening_html(opening: Opening) -> str:
    figures = "".join(
        f'<div><dt>{escape(label)}</dt><dd class="value">{escape(value)}</dd><dd>{escape(detail)}</dd></div>'
        for label, value, detail in opening.figures
    )
    return "\n".join(
        (
            f'<p class="lead">{escape(opening.sentence)}</p>',
            f'<dl class="figures">{figures}</dl>',
            *(f'<p class="caution">{escape(caution)}</p>' for caution in opening.cautions),
            chart_html(opening.chart) if opening.chart else "",
        )
    )


def _that_is(saving: Saving) -> str:
    return f"That is {words.listed(saving.worth)}." if saving.worth else ""
