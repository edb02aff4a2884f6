import json

import numpy as np
import pytest

from nova_green.cli.main import main
from nova_green.errors import InputError
from nova_green.policy.source import policy_path
from nova_green_agents.site import figures
from nova_green_sim.site.scenario import find_site_scenario
from tests.support.data import public_file
from tests.support.report_pages import shown


def rows_of(capsys, *arguments):
    assert main([*map(str, arguments), "-f", "json"]) == 0
    return json.loads(capsys.readouterr().out)


def simulate(capsys, *arguments):
    return {row["policy"]: row for row in rows_of(capsys, "simulate", *arguments)}


def hourly(path, column, values, days=(2,)):
    lines = [f"2023-07-{day:02}T{hour:02}:00,{value}\n" for day in days for hour, value in enumerate(values)]
    path.write_text(f"local_time,{column}\n" + "".join(lines))
    return path


def test_a_day_compares_the_four_policies_and_writes_a_report(capsys, tmp_path):
    rows = simulate(capsys, "parasol", "--day", "05-04", "--report", tmp_path / "day.html")
    assert list(rows) == ["fifo", "lp", "solar-rule", "learned"]
    assert rows["learned"]["floor_kwh"] < rows["learned"]["grid_kwh"] < 0.7 * rows["fifo"]["grid_kwh"]
    assert all(row["max_inlet_c"] <= 30 and row["late_jobs"] == 0 for row in rows.values())
    text = shown((tmp_path / "day.html").read_text())
    assert "solar-rule" in text and "_" not in text
    assert "1 day, the policy “learned” used" in text and "less grid energy than the policy “fifo”" in text


def test_the_shipped_policy_serves_a_site_ten_times_the_size(capsys):
    rows = simulate(
        capsys, "parasol", "--day", "05-04", "--hosts", 320, "--policy", "fifo", "--policy", "learned"
    )
    assert rows["learned"]["grid_kwh"] < 0.7 * rows["fifo"]["grid_kwh"]
    assert (rows["learned"]["late_jobs"], rows["learned"]["urgent_p99_s"]) == (0, 15)


@pytest.mark.parametrize(
    ("objective", "flag", "column", "result"),
    [("carbon", "--carbon", "carbon_g_per_kwh", "carbon_kg"), ("cost", "--price", "price_per_mwh", "cost")],
)
def test_a_site_without_panels_gains_from_the_tariff(capsys, tmp_path, objective, flag, column, result):
    path = hourly(tmp_path / "grid.csv", column, 300 + 150 * np.sin(np.arange(24) / 24 * 2 * np.pi))
    rows = simulate(
        capsys, "parasol", "--day", "2 July", "--solar-kw", 0, "--objective", objective, flag, path
    )
    assert rows["fifo"][result] == pytest.approx(0.3 * rows["fifo"]["grid_kwh"], rel=0.15)
    assert rows["learned"][result] < 0.95 * rows["fifo"][result]


def test_measured_solar_power_replaces_the_weathers_and_limits_the_days(capsys, tmp_path):
    path = hourly(tmp_path / "pv.csv", "power_w", [0] * 6 + [1000] * 12 + [0] * 6, days=(2, 3))
    (row,) = simulate(capsys, "parasol", "--pv", path, "--policy", "fifo").values()
    assert row["energy_kwh"] - row["grid_kwh"] == pytest.approx(24, abs=2)


def test_a_scenario_file_sets_the_site_and_takes_a_log_as_it_is(capsys, tmp_path):
    (tmp_path / "jobs.csv").write_text("arrival_s,run_s,cores,deadline_s\n0,3600,16,0\n50,3600,16,0\n")
    (tmp_path / "site.toml").write_text(
        'version = 1\nbase = "parasol"\ntrace = "jobs.csv"\nload = 0\nhosts = 4\ncores = 16\nidle_w = 100\n'
        'peak_w = 500\nsolar_kw = 0\nday = "01-15"\npolicies = ["fifo"]\nfailures_per_host_year = 1\n'
    )
    (row,) = simulate(capsys, tmp_path / "site.toml").values()
    assert (row["requests"], row["failed_jobs"]) == (2, 0)
    assert row["energy_kwh"] - row["cooling_kwh"] == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("day", ["07-02", "7-2", "2 July", "Jul 2", "2013-07-02"])
def test_a_day_may_be_spelled_in_any_clear_way(day):
    assert find_site_scenario("parasol", day=day).day == "07-02"


@pytest.mark.parametrize("day", ["2/7", "13-01", "02-30", "July", "02.07."])
def test_a_day_that_is_unclear_is_refused(day):
    with pytest.raises(InputError, match="--day"):
        find_site_scenario("parasol", day=day)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["parasol", "--objective", "cost"], "needs --price"),
        (["parasol", "--objective", "joy"], "energy or carbon or cost"),
        (["parasol", "--solar-kw", "nan"], "--solar-kw is nan"),
        (["parasol", "--wake-time", "-1"], "--wake-time is -1"),
        (["parasol", "--hosts", "10000"], "the limit is"),
        (["parasol", "--day", "02-29"], "is not covered"),
        (["parasol", "--consolidate"], "not for parasol"),
        (["parasol", "--policy", "efficient"], "nor one of fifo, lp"),
        (["parasol", "--policy", str(policy_path("learned", "placement"))], "a site policy is needed"),
        (["mixed-fleet", "--weather", "any.epw"], "needs the parasol scenario"),
    ],
)
def test_a_mistake_gets_one_line(capsys, arguments, cause):
    assert main(["simulate", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("deadlines_h = [0]", "deadlines_h"),
        ("idle_w = 200", "below peak_w"),
        ("load = 0", "no trace"),
        ("sun = 1", "unknown key"),
    ],
)
def test_a_scenario_file_is_checked(tmp_path, line, cause):
    (tmp_path / "site.toml").write_text(f'version = 1\nbase = "parasol"\n{line}\n')
    with pytest.raises(InputError, match=cause):
        find_site_scenario(str(tmp_path / "site.toml"))


def test_on_new_yorks_sunny_hot_day_the_bound_is_the_benchmarks(capsys):
    weather = public_file("weather_solar/USA_NY_New.York-LaGuardia.epw.gz")
    trace = public_file("batch_jobs/google2011_jobs_days01-07.csv.gz")
    rows = simulate(capsys, "parasol", "--weather", weather, "--trace", trace, "--day", "07-02")
    assert 0.15 < rows["fifo"]["floor_kwh"] / rows["fifo"]["grid_kwh"] < 0.37
    assert rows["fifo"]["floor_kwh"] < rows["learned"]["grid_kwh"] < 0.75 * rows["fifo"]["grid_kwh"]


@pytest.mark.slow
@pytest.mark.long
def test_reproduce_sets_our_figures_beside_the_papers(capsys, monkeypatch):
    studies = "deadlines of 6, 12 and 24 h", "50% deferrable"
    monkeypatch.setattr(figures, "SENSITIVITY", {name: figures.SENSITIVITY[name] for name in studies})
    # Each day's linear programs take seconds.
    monkeypatch.setattr(figures, "TEST_DAYS", (figures.SUNNY_HOT, figures.SUNNY_COOL))
    rows = rows_of(capsys, "reproduce", "greendrl", "--policy", "solar-rule")
    ours = {(row["experiment"], row["paper"]): row["ours"] for row in rows}
    assert 5 < ours["365 days", "18"] < 35
    assert 7 < ours["320 servers, 07-02", "10.4"] < 12
    assert len(ours["50% deferrable", "27 to 44"].split(",")) == 2


def test_the_faithful_mode_takes_the_controllers_options(capsys, tmp_path):
    (tmp_path / "jobs.csv").write_text("arrival_s,run_s,cores,deadline_s\n9000,3600,8,0\n9050,3600,8,40000\n")
    keys = 'trace = "jobs.csv"\nload = 0\nhosts = 4\nsolar_kw = 0\nday = "01-15"\npolicies = ["solar-rule"]'
    path = tmp_path / "site.toml"
    path.write_text(f'version = 1\nbase = "parasol"\n{keys}\n[activation]\ninterval_s = 300\n')
    assert main(["simulate", str(path)]) == 1 and "needs faithful" in capsys.readouterr().err
    rows = rows_of(capsys, "simulate", path, "--faithful", "--sweep", "activation.max_sleeps_per_hour=0,9")
    always_on, asleep = (row["energy_kwh"] - row["cooling_kwh"] for row in rows)
    assert always_on == pytest.approx(4 * 24 * 0.02 + 2 * 0.11) and 0.7 < asleep < 0.8
