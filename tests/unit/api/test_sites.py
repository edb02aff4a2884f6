import pytest

from nova_green.controller.site.loop import SiteLoop
from nova_green.controller.state.site_link import SiteLoad
from nova_green.db import settings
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
