import uuid

import pytest

from nova_green.api import expected_start
from nova_green.controller.site.loop import SiteLoop
from nova_green.controller.state.site_link import SiteLoad
from nova_green.core.jobs.records import Job, JobState, Submission
from nova_green.db import jobs, settings
from tests.support.cooling_plant import CoolingPlant
from tests.support.live_site import load_site, plant_tables, write_site


@pytest.fixture
def check(database, tmp_path):
    """Lets a real site loop check once, at a time of the test's choosing."""

    def check(time_s, inlet_broken=False):
        settings.save_setting(database, settings.LEADER, "mine")
        with CoolingPlant(watchdog_s=60) as plant:
            plant.inlet_c, plant.inlet_broken = 29.5, inlet_broken
            config = load_site(write_site(tmp_path, **plant_tables(tmp_path, plant.address, mode="advise")))
            loop = SiteLoop(config, database, "mine", None, 30, lambda: time_s)
            loop.link.set_load(SiteLoad(time_s, 640, 4160, 2000, 0.4, 0.5))
            for signal in loop.signals.values():
                signal.poll()
            loop.check()

    return check


def test_site_show_gives_readings_targets_and_reasons(cli, check, now_s):
    assert "set [green_site] file" in cli("site", "show").err
    check(now_s - 7)
    site = cli("site", "show").out
    assert (site["site"], site["current"], site["state"]) == ("lab", True, "normal")
    assert site["signals"]["inlet"] == {
        "value": 29.5,
        "unit": "C",
        "age_s": 7,
        "stale": False,
        "problem": None,
    }
    assert site["targets"]["by"] == "solar-rule" and site["targets"]["capacity"] >= 0.4
    assert site["cooling"]["mode"] == "advise" and site["cooling"]["setting"].startswith("fan")
    assert "inlet: 29.5 C, 7 s old" in cli("site", "show", "lab", form="table").out
    assert "name one of the sites: lab" in cli("site", "show", "other").err


def test_a_dead_sensor_and_a_dead_controller_are_plain_to_see(cli, check, now_s):
    check(now_s - 3600, inlet_broken=True)
    done = cli("site", "show", form="table")
    assert "No controller has checked this site since 2027-01-15T07:00:00Z" in done.err
    assert "inlet: no reading (stale: the register holds -32768" in done.out
    assert "outside: 15 C, 3600 s old (stale)" in done.out and "the inlet signal is stale" in done.out


def test_a_forecast_shows_in_the_site_and_tells_a_waiting_job_when_it_will_start(
    cli, database, now_s, tmp_path
):
    path = write_site(
        tmp_path, objective="cost", signals={"price": {"preset": "price-list", "unit": "EUR/kWh"}}
    )
    path.write_text(path.read_text() + 'every_day = { "06:00" = 0.3, "13:00" = 0.1, "15:00" = 0.2 }\n')
    config = load_site(path)
    config.signals["price"].source.clock = lambda: now_s
    settings.save_setting(database, settings.LEADER, "mine")
    loop = SiteLoop(config, database, "mine", None, 30, lambda: now_s)
    loop.link.set_load(SiteLoad(now_s, 640, 4160, 2000, 0.4, 0.5))
    loop.signals["price"].poll()
    loop.check()
    assert "price: until 2027-01-19" in cli("site", "show", form="table").out

    def expected(within_h):
        key, deadline_s = str(uuid.uuid4()), now_s + 3600 * within_h
        job = Job(key, key, "admins", "j", JobState.WAITING, deadline_s, now_s, "small", 1, 512, 0)
        jobs.add_submission(database, Submission(key, "admins", "u", "j", False, now_s, 9e9, "t"), [job])
        shown = cli("job", "show", key).out
        return shown["expected_start"] and shown["expected_start"][11:16], shown["expected_because"]

    assert expected(12) == (None, None), "no controller has seen the queue"
    settings.save_setting(database, jobs.QUEUE_OUTLOOK, {"lead_s": 600, "ahead": {"lab": []}})
    assert expected(12) == ("13:00", "by the forecast, energy is cheapest then")
    assert expected(3) == ("10:50", expected_start.LATEST)
    assert expected(0.1) == ("08:00", expected_start.DUE)
    settings.save_setting(
        database, jobs.QUEUE_OUTLOOK, {"lead_s": 600, "ahead": {"lab": [[now_s, 0, 0.24, 3600]]}}
    )
    assert (expected(12)[0], expected(3)[0]) == ("13:30", "10:00")
