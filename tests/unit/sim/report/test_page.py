import json
import re
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.core.site.thermal import AC
from nova_green.report.opening import Figure
from nova_green_sim.report.charts import Timeline
from nova_green_sim.report.openings import Run, energy_opening
from nova_green_sim.report.page import write_report
from tests.support.browser import chromium
from tests.support.commands import run_command
from tests.support.report_pages import overflow_px, shown, texts

COLUMNS = ("policy", "grid_kwh", "floor_kwh")
START = datetime(2001, 1, 1)
SITE_CHARTS = ["power", "inlet", "cooling", "hosts", "urgent", "deferred"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def site_run(name, days):
    """2 kW of servers. From 06:00 to 18:00 the sun gives 6 kW and the AC takes 1; else the fan is at 40%."""
    sunny = np.tile(np.repeat([False, True, True, False], 72), days)
    noise = np.random.default_rng(0).uniform(size=len(sunny))
    return Timeline(
        name,
        300,
        it_w=np.full(len(sunny), 2000.0),
        hosts_awake=(32 * noise).astype(int),
        cooling_w=1000.0 * sunny,
        solar_w=6000.0 * sunny,
        inlet_c=np.where(sunny, 30.0, 20 + 5 * noise),
        outside_c=30 * noise,
        cooling=np.where(sunny, AC, 40.0),
        urgent_waits_s=np.arange(1.0, 101),
        deferred_waits_s=np.linspace(0, 43_200, 1000 * days + 1),
    )


def report(tmp_path, runs, title="Parasol", **options):
    rows = [(run.name, 1234.56 / (n + 1), None) for n, run in enumerate(runs)]
    write_report(tmp_path / "report.html", title, COLUMNS, rows, runs, **options)
    return tmp_path / "report.html"


def content(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


def levels(path, chart):
    return {trace["name"]: trace.get("levels") for trace in content(path)["figures"][chart]["traces"]}


def test_long_runs_keep_energy_and_extremes(tmp_path):
    path = report(tmp_path, [site_run("fifo", 30)], start=START)
    assert [level["name"] for level in content(path)["levels"]] == ["day", "5 min"]
    daily = {name: set(found[0]) for chart in SITE_CHARTS[:3] for name, found in levels(path, chart).items()}
    assert (daily["From solar"], daily["From the grid"], daily["Solar available"]) == ({1.5}, {1}, {3})
    assert (daily["AC, share of the time"], daily["Fan speed"]) == ({50}, {20})
    assert daily["Inlet, highest"] == {30}
    assert max(daily["Inlet, lowest"]) < 21


def test_charts_without_data_are_left_out(tmp_path):
    bare = Timeline("pack", 60, np.array([1000, np.nan, 3000]), np.ones(3), urgent_waits_s=np.zeros(0))
    path = report(tmp_path, [bare], limit_c=30)
    assert list(content(path)["figures"]) == ["power", "hosts"]
    assert levels(path, "power") == {"pack": [[1, None, 3]]}
    path = report(tmp_path, [replace(bare, it_w=np.zeros(0), hosts_awake=np.zeros(0))])
    assert content(path)["figures"] == {}


def test_a_day_is_drawn_without_the_network(tmp_path, browser):
    path = report(tmp_path, [site_run("fifo", 1), site_run("lp", 1)], start=START, limit_c=30)
    browser.open(path)
    browser.run("return drawn")
    lined = "return [...document.querySelectorAll('.chart:has(.js-line)')].map(chart => chart.id)"
    assert browser.run(lined) == SITE_CHARTS
    assert texts(browser, "#comparison td") == ["fifo", "1,235", "lp", "617"]
    assert texts(browser, "#waits td")[:6] == ["fifo", "urgent", "100", "50 s", "99 s", "100 s"]
    assert "Limit of 30 °C" in texts(browser, "#inlet .legendtext")
    assert [url for url in browser.requests() if not url.startswith("data:")] == [path.as_uri()]
    assert browser.errors() == []


@pytest.mark.parametrize("start", [START, None])
def test_a_year_is_light_and_dragging_shows_its_hours_in_every_chart(tmp_path, browser, start):
    path = report(tmp_path, [site_run(name, 365) for name in "abcd"], start=start)
    assert len(json.dumps(content(path), separators=",:")) < 2.5e6
    browser.open(path)
    browser.run("return drawn")
    points = "return ['power', 'hosts'].map(key => document.getElementById(key).data[0].y.length)"
    assert (browser.run(points), set(texts(browser, ".step"))) == ([366, 366], {"day"})

    box = browser.run("return document.querySelector('#power .nsewdrag').getBoundingClientRect()")
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    redrawn = (
        "window.redrawn = new Promise(done => document.getElementById('hosts').once('plotly_react', done))"
    )
    # On a busy machine, two clicks can be further apart than Plotly allows for a double click. It reads
    # the limit when it draws, so it is raised before the drag.
    browser.run(
        "CONFIG.doubleClickDelay = document.getElementById('power')._context.doubleClickDelay = 60000"
    )
    browser.run(redrawn)
    browser.mouse((x, y), "down", (x + 20, y), (x + box["width"] * 14 / 365, y), "up")
    browser.run("return redrawn.then(() => null)")
    assert browser.run(points) == pytest.approx([14 * 24] * 2, abs=24)
    assert set(texts(browser, ".step")) == {"hour"}

    browser.run(redrawn)
    browser.run("document.getElementById('power')._mouseDownTime = 0")  # forgets the drag's click
    browser.mouse((x, y), "down", "up", "down", "up")
    browser.run("return redrawn.then(() => null)")
    assert browser.run(points) == [366, 366]
    assert browser.errors() == []


def test_names_titles_and_notes_stay_text(tmp_path, browser):
    text = '</script><!--<b>R&amp;D</b> <a href="x">%{y} {step} é</a>'
    browser.open(report(tmp_path, [site_run(text, 1)], title=text, notes=[text]))
    browser.run("return drawn")
    for selector in (
        "title",
        "h1",
        ".note",
        "#comparison td",
        "#waits td",
        ".annotation-text",
        "#hosts .legendtext",
    ):
        assert texts(browser, selector)[0] == text
    assert texts(browser, "a[*|href]") == browser.errors() == []


def test_the_opening_comes_first_stays_text_and_fits_a_phone_and_paper(tmp_path, browser):
    name = "<b>mine</b>"
    first = site_run("fifo", 7)
    last = replace(first, name=name, it_w=first.it_w / 2)
    opening = energy_opening(
        Run("fifo", 168, first), Run(name, 84, last), 7 * 86_400, name, Figure(*[name] * 3)
    )
    # The sun covers the day, so the grid gives only the night's power.
    assert (set(opening.chart.baseline_kw), set(opening.chart.used_kw)) == ({0, 2}, {0, 1})
    browser.open(report(tmp_path, [first, last], opening=opening))
    browser.run("return drawn")
    assert texts(browser, ".lead") == [
        f"In a simulation of 7 days, {name} used 84 kWh (50%) less energy than fifo."
    ]
    assert texts(browser, ".value") == ["7 days", "84 kWh", "4,380 kWh", name]
    assert texts(browser, "h2")[:3] == ["Baseline against use", "The detail", "Power against solar"]
    assert texts(browser, "#comparison th") == ["Policy", "From the grid (kWh)"]
    assert texts(browser, "b") == browser.errors() == []
    assert len(set(browser.run("return hosts.data.map(trace => trace.line.dash)"))) == 2
    width_after = "dispatchEvent(new Event(arguments[0])); return hosts.querySelector('svg').clientWidth"
    assert browser.run(width_after, "beforeprint") < 700 < browser.run(width_after, "afterprint")
    assert overflow_px(browser, "screen") == overflow_px(browser, "print") == 0


@pytest.fixture
def trace(tmp_path):
    rng = np.random.default_rng(0)
    rows = zip([0, *rng.uniform(0, 36_000, 200), 36_000], rng.uniform(100, 9000, 202), strict=True)
    path = tmp_path / "trace.csv"
    path.write_text("arrival_s,lifetime_s,vcpus,ram_gb\n" + "".join(f"{at},{lt},8,16\n" for at, lt in rows))
    return path


@pytest.mark.parametrize(
    "flags", [[], ["--no-sleep"], ["--wake-time", "300", "--consolidate"], ["production", "--consolidate"]]
)
def test_a_placement_report_adds_up_to_the_run_and_does_not_change_it(tmp_path, trace, capsys, flags):
    def simulate(*more):
        assert (
            main(["simulate", *flags, "--trace", str(trace), "--policy", "efficient", "-f", "json", *more])
            == 0
        )
        return json.loads(capsys.readouterr().out)[0] | {"run_s": None}

    path = tmp_path / "report.html"
    row = simulate("--report", str(path))
    assert row == simulate()
    (power_kw, _), (hosts, _) = levels(path, "power")["efficient"], levels(path, "hosts")["efficient"]
    assert 10 * np.mean(power_kw) == pytest.approx(row["energy_kwh"], rel=1e-3)
    assert hosts[0] == 60
    assert (min(hosts) == 60) == ("--no-sleep" in flags)
    if "mean_hosts_on" in row:
        assert np.mean(hosts) == pytest.approx(row["mean_hosts_on"], abs=0.1)


def test_policies_are_compared_with_stock_nova_and_the_ideal_case_is_named(tmp_path, trace, capsys):
    def energy_kwh(*flags):
        return run_command(capsys, "simulate", "--trace", trace, *flags).out[-1]["energy_kwh"]

    stock_kwh = energy_kwh("--policy", "spread", "--no-sleep")
    ours_kwh = energy_kwh("--policy", "pack", "--policy", "efficient", "--report", tmp_path / "r.html")
    text = shown((tmp_path / "r.html").read_text())
    saved = re.search(r"10 hours, the policy “efficient” used ([\d.]+) kWh .* than stock Nova", text)
    assert float(saved[1]) == pytest.approx(stock_kwh - ours_kwh, rel=0.01)
    for caution in ("A yearly rate needs a week", "the ideal case", "These figures are simulated"):
        assert caution in text.partition("Baseline against use")[0]
    assert "Energy used (kWh) Lower bound (kWh) Requests Refused Moves Time to simulate (s)" in text


def test_a_report_never_replaces_an_input(trace, capsys):
    before = trace.read_text()
    assert main(["simulate", "--trace", str(trace), "--report", str(trace)]) == 1
    assert "is also an input" in capsys.readouterr().err
    assert trace.read_text() == before
