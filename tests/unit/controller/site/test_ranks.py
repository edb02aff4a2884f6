from nova_green.controller.site.ranks import site_ranks
from nova_green.stats import SILENT_SITE


def status(zone, solar_w=0, tariff=100, unit="g/kWh", **fields):
    supply = {"solar_w": solar_w, "it_w": 500, "tariff": tariff, "tariff_unit": unit}
    return {"zone": zone, "time_s": 0, "check_s": 10, "state": "normal", "supply": supply} | fields


def ranks(*statuses):
    return list(site_ranks(dict(enumerate(statuses)), 5).values())


def test_surplus_comes_first_then_the_tariff_and_silence_last():
    sites = status("a", tariff=300), status("b", 600, 900), status("c", 400), status("d", tariff=105)
    assert ranks(*sites) == [2, 0, 1, 1]
    quiet = status("a", 600, supply=None), status("b", 600, time_s=-900), status("c", 600, state="redline")
    assert ranks(*quiet) == [SILENT_SITE] * 3


def test_tariffs_in_different_units_are_not_compared():
    assert ranks(status("a", tariff=300), status("b", tariff=0.2, unit="EUR/kWh")) == [1, 1]
