"""The page of `savings --report`, from replies such as the API gives."""

import re
import subprocess
import sys
from datetime import date, timedelta

import pytest

from nova_green.report import words
from nova_green.report.savings import write_savings_report
from tests.support.browser import chromium
from tests.support.report_pages import overflow_px, shown, texts

MARCH = [date(2026, 3, 1) + timedelta(n) for n in range(31)]


def row(hours, saved_kw=4.0, doubt_kw=0.5, would_kw=0.0, price=0.25):
    """Against a baseline of 10 kW, at 500 g a kWh."""
    found = {"hours": hours, "baseline_kwh": 10.0 * hours, "used_kwh": (10 - saved_kw) * hours}
    for name, kw in (
        ("saved", saved_kw),
        ("saved_low", saved_kw - doubt_kw),
        ("saved_high", saved_kw + doubt_kw),
        ("would_save", would_kw),
    ):
        found[f"{name}_kwh"] = kw * hours
        found[f"{name}_money"] = price and price * kw * hours
        found[f"{name}_co2_kg"] = price and 0.5 * kw * hours
    return found | {"metered_share": 0.996}


def replies(days=MARCH, rates=None, zone="east", **fields):
    rates, months = rates or {}, [f"{day:%Y-%m}" for day in days]
    total = row(24 * len(days), **rates)
    unknown = dict.fromkeys(("baseline_kwh", "used_kwh", "metered_share", "saved_low_kwh", "saved_high_kwh"))
    rows = {
        "day": [row(24, **rates) | {"day": str(day)} for day in days],
        "month": [row(24 * months.count(one), **rates) | {"month": one} for one in dict.fromkeys(months)],
        "zone": [total | {"zone": zone}],
        "cause": [total | unknown | {"cause": "sleep"}],
    }
    shared = {
        "since": "2026-03-01",
        "until": "2026-03-31",
        "currency": "EUR",
        "data_since": "2026-01-05",
        "pue_applied": False,
        "total": total if days else None,
        "tenants": {"requests_held": 12, "requests_refused": 1, "moves": 340},
        "notes": [],
    }
    return {by: shared | fields | {"by": by, "savings": rows[by] if days else []} for by in rows}


@pytest.fixture
def page(tmp_path):
    def write(given):
        write_savings_report(tmp_path / "savings.html", given)
        return (tmp_path / "savings.html").read_text()

    return write


def test_it_opens_with_the_period_the_saving_its_yearly_rate_and_the_tenants(page):
    text = shown(page(replies()))
    parts = [
        "From 1 to 31 March 2026, the cloud used 2,976 kWh (40%) less energy than stock Nova",
        "Period 31 days",
        "Saving 2,976 kWh That is 744 EUR and 1,488 kg of CO₂. The uncertainty allows 2,604 to 3,348 kWh.",
        "Yearly rate 35,000 kWh That is 8,760 EUR and 17.5 t of CO₂.",
        "1 request refused 12 requests waited for a host to wake. Servers were moved 340 times.",
        "Meters measured 99% of the energy",
        "Baseline against use",
        "Putting empty hosts to sleep 2,976 744 1,488",
        "651 to 837 EUR",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert not re.search("_|PUE|[Aa]dvice|None", text)


@pytest.mark.parametrize(
    ("given", "said", "not_said"),
    [
        (replies(MARCH[:6]), ["The period is too short", "accounts cover 6 days of it"], "35,000"),
        (replies(MARCH[:7]), ["Yearly rate 35,000 kWh"], "too short"),
        (replies(rates={"saved_kw": 0.4}), ["too close", "within its uncertainty"], "less energy than"),
        (
            replies(rates={"saved_kw": -1}),
            ["744 kWh (10%) more energy", "rate -8,760 kWh"],
            "less energy than",
        ),
        (replies(rates={"would_kw": 1}), ["Saving 2,976 kWh", "would have saved 744 kWh (186 EUR"], "3,720"),
        (replies(rates={"price": None}, currency=None), ["Saving 2,976 kWh The uncertainty"], "CO₂"),
        (replies(rates={"saved_kw": 9.97}), ["(99.7%) less energy"], "100%"),
        (replies(pue_applied=True), ["PUE looks worse"], "too short"),
        (replies([]), ["no energy accounts for 1 to 31 March 2026", "begin on 5 January 2026"], "kWh"),
        (replies([], data_since=None), ["None is kept yet"], "kWh"),
    ],
    ids=[
        "short",
        "week",
        "doubtful",
        "loss",
        "advice",
        "no rates",
        "nearly all",
        "pue",
        "no data",
        "never any",
    ],
)
def test_it_claims_no_more_than_the_accounts_show(page, given, said, not_said):
    text = shown(page(given))
    assert [part for part in said if part not in text] == []
    assert not_said not in text


def test_the_chart_shows_mean_power_and_leaves_days_without_accounts_empty(page):
    given = replies([MARCH[0], MARCH[1], MARCH[3]])
    given["day"]["savings"][-1] |= row(6)
    lines = dict(re.findall(r'<path class="(\w+)" d="([^"]*h1)"', page(given)))
    # On a scale that ends at 12 kW, with 0 at the top.
    assert lines == {"used": "M0 50.00h1V50.00h1M3 50.00h1", "baseline": "M0 16.67h1V16.67h1M3 16.67h1"}


def test_a_long_period_and_one_whose_days_are_no_longer_kept_are_shown_by_month(page):
    year = replies([MARCH[0] + timedelta(n) for n in range(365)], until="2027-02-28")
    rolled_up = year | {"day": year["day"] | {"savings": year["day"]["savings"][-20:]}}
    for given in (year, rolled_up):
        text = shown(page(given))
        assert "each month" in text and "February 2027 2,688" in text and "by day" not in text


def test_it_is_text_needs_no_network_and_fits_a_phone_and_paper(page, tmp_path):
    markup = '</td><script>alert(1)</script><img src="x">R&amp;D'
    page(replies(rates={"would_kw": 1}, zone=markup, currency=markup, notes=[markup]))
    with chromium() as browser:
        browser.open(path := tmp_path / "savings.html")
        assert texts(browser, "#zone td")[0] == markup
        assert texts(browser, ".note").count(markup) == 1
        assert texts(browser, "script, img") == browser.errors() == []
        assert browser.requests() == [path.as_uri()]
        dashes = (
            "return [...document.querySelectorAll('.key path')].map(e => getComputedStyle(e).strokeDasharray)"
        )
        assert len(set(browser.run(dashes))) == 2
        assert overflow_px(browser, "screen") == overflow_px(browser, "print") == 0


def test_it_needs_neither_numpy_nor_plotly():
    code = "import sys, nova_green.report.savings; sys.exit(bool({'numpy', 'plotly'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_words():
    assert [words.number(one) for one in (0, 0.0001, -0.0001, 1.5, 99.96, 1234.5678)] == (
        ["0", "0", "0", "1.5", "100", "1,235"]
    )
    assert [words.duration(one) for one in (1, 660, 3600, 5400, 86_400, 604_000)] == (
        ["1 second", "11 minutes", "1 hour", "90 minutes", "1 day", "7 days"]
    )
    assert words.days(date(2026, 2, 3), MARCH[0]) == "3 February to 1 March 2026"
