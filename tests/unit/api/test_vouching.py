"""Vouching for a BMC, through the API and the real cycle."""

import re

import pytest

from nova_green.core.records import HostReport
from nova_green.db.host_reports import REPORTS
from nova_green.drivers.power import Identity
from tests.support import toy_cloud

MADE_OF_ITS_MAC = "31303031-4d53-0200-00aa-bb0200000000"
ANOTHER = "31303031-4d53-0200-00aa-bb0300000000"


@pytest.fixture
def cloud(database, monkeypatch):
    """The controller would like h1 to sleep, and shares the API's database."""
    monkeypatch.setattr(toy_cloud, "FlakyDatabase", lambda _: database)
    cloud = toy_cloud.ToyCloud(2, evacuation_reserve=False, veto_hold_s=100_000)
    bmc = cloud.bmcs["h1"]
    bmc.endpoint, bmc.shows = ("192.0.2.1", None, ""), Identity((MADE_OF_ITS_MAC,))
    bmc.identity = lambda: bmc.shows
    return cloud


def veto(cloud):
    assert cloud.run(900, lambda: "not shown to be" in cloud.record("h1").hold_reason)
    cloud.run(60)
    assert not cloud.shutdowns["h1"]
    return cloud.record("h1").hold_reason


def code_in(reason):
    return re.search(r"`nova-green host vouch h1 (\w+)`", reason)[1]


def vouch(admin, code):
    return admin.post("/v1/hosts/h1/vouch", json={"code": code})


def test_the_named_command_lets_the_host_sleep_and_is_on_record(cloud, cli):
    code = code_in(veto(cloud))
    assert cli("host", "vouch", "h1", code, "--reason", "cable traced").status == 0
    cloud.cycle = cloud.new_controller()
    assert cloud.run(900, lambda: cloud.shutdowns["h1"])
    assert cli("host", "unvouch", "h1").status == 0
    vouched, withdrawn = (one.reason for one in cloud.actions("h1") if one.action == "order")
    assert re.fullmatch(f"vouch for its BMC, by .+: cable traced .code {code}: .*{MADE_OF_ITS_MAC}.", vouched)
    assert withdrawn.startswith("withdraw the vouching for its BMC, by ")
    cloud.machines["h0"].servers.append(32)
    assert cloud.run(900, lambda: cloud.record("h1").wake_s)


@pytest.mark.parametrize("change", ["bmc", "serial", "host", "inventory"])
def test_it_lapses_if_anything_changes(cloud, admin, change):
    code, bmc = code_in(veto(cloud)), cloud.bmcs["h1"]
    assert vouch(admin, code).status_code == 200
    if change == "host":
        cloud.machines["h1"].uuid = ANOTHER
    elif change == "inventory":
        bmc.endpoint = "192.0.2.2", None, ""
    else:
        bmc.shows = Identity((ANOTHER,)) if change == "bmc" else Identity((MADE_OF_ITS_MAC,), ("S-9",))
    cloud.run(30)
    assert "has changed since" in (reason := veto(cloud)) and code_in(reason) != code
    assert vouch(admin, code).json["error"]["code"] == "order_refused"


def test_a_withdrawal_stops_a_sleep_that_has_begun(cloud, admin):
    vouch(admin, code_in(veto(cloud)))
    assert cloud.run(900, lambda: cloud.record("h1").vetted)
    admin.post("/v1/hosts/h1/unvouch", json={})
    assert "has changed" not in veto(cloud)


def test_it_never_overrules_a_match_with_another_host(cloud, admin):
    vouch(admin, code_in(veto(cloud)))
    cloud.machines["h0"].uuid = MADE_OF_ITS_MAC
    cloud.run(30)
    assert veto(cloud).endswith("it matches h0")


@pytest.mark.parametrize(("own_serial", "may_vouch"), [("S-1", False), ("S-0", True)])
def test_another_hosts_serial_number_counts_unless_both_have_it(cloud, monkeypatch, own_serial, may_vouch):
    serials, save = {"h0": "S-0", "h1": own_serial}, REPORTS.save

    def with_serials(database, reports):
        save(database, {h: HostReport(**vars(one) | {"serial": serials[h]}) for h, one in reports.items()})

    monkeypatch.setattr(REPORTS, "save", with_serials)
    cloud.bmcs["h1"].shows = Identity((MADE_OF_ITS_MAC,), ("S-0",))
    assert ("host vouch" in veto(cloud)) == bool(cloud.record("h1").unmatched_bmc) == may_vouch


def test_only_what_the_controller_has_seen_can_be_vouched_for(cloud, admin):
    cloud.bmcs["h1"].endpoint = None
    assert "host vouch" not in veto(cloud)
    assert "found no mismatch" in vouch(admin, "0" * 12).json["error"]["message"]
    assert [vouch(admin, code).status_code for code in ("", None, "yes")] == [400] * 3
    assert admin.post("/v1/hosts/absent/vouch", json={"code": "0" * 12}).status_code == 404
    assert "order" not in [one.action for one in cloud.actions()]


def test_the_operators_own_hold_stays(cloud, admin):
    code = code_in(veto(cloud))
    admin.post("/v1/hosts/h1/hold", json={"reason": f"until {code} is checked"})
    assert vouch(admin, code).json["host"]["hold_until"]
