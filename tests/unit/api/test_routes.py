from dataclasses import replace

import pytest

from nova_green.core.records import Action, BmcReading, Event, HostRecord, HostReport, HostView, Phase
from nova_green.db import actions, settings
from nova_green.db import hosts as db_hosts
from nova_green.db.curves import Basis, HostCurve, load_curve, save_curve
from nova_green.db.host_reports import READINGS, REPORTS, VIEWS


def save(database, host="a", **fields):
    return db_hosts.save_record(database, HostRecord(host, **fields), leader=None)


def every_page(admin, key, **query):
    while True:
        page = admin.get(f"/v1/{key}", query_string=query).json
        yield page[key]
        if not page["next_marker"]:
            return
        query["marker"] = page["next_marker"]


def test_hosts_are_the_union_of_views_records_and_reports(admin, database, now_s):
    VIEWS.save(database, {"d": HostView("down"), "a": HostView("asleep", True, saving_w=90.0)})
    REPORTS.save(database, {"c": HostReport(now_s, "cell"), "a": HostReport(now_s, "cell")})
    save(database, "b", phase=Phase.WAKING)
    save(database, "a", phase=Phase.ASLEEP)
    pages = [[(host["host"], host["state"]) for host in page] for page in every_page(admin, "hosts", limit=2)]
    assert pages == [[("a", "asleep"), ("b", "waking")], [("c", "unknown"), ("d", "down")]]


@pytest.mark.parametrize(
    ("bmc_w", "bmc_age_s", "report_age_s", "phase_age_s", "expected"),
    [
        (200, 400, 10, 9000, (80, "rapl", "sampler", 21)),
        (200, 700, 10, 9000, (80, "rapl", "sampler", None)),
        (0, 10, 10, 9000, (80, "rapl", "sampler", 21)),
        (200, 250, 5, 9000, (80, "rapl", "sampler", 21)),
        (200, 5, 250, 9000, (200, "wall", "bmc", 21)),
        (200, -500, 5, 9000, (80, "rapl", "sampler", 21)),
        (200, 700, 400, 9000, (None, None, None, None)),
        (200, 100, 100, 50, (None, None, None, 21)),
    ],
)
def test_only_fresh_watts_are_shown(
    admin, database, now_s, bmc_w, bmc_age_s, report_age_s, phase_age_s, expected
):
    save(database, since_s=now_s - phase_age_s)
    READINGS.save(database, {"a": BmcReading(now_s - bmc_age_s, bmc_w, 21)})
    REPORTS.save(database, {"a": HostReport(now_s - report_age_s, "cell", power_w=80, scope="rapl")})
    host = admin.get("/v1/hosts/a").json["host"]
    assert (host["power_w"], host["power_scope"], host["power_source"], host["inlet_c"]) == expected


@pytest.mark.parametrize(("quarantine", "wake_s"), [("no wake", None), ("", 200)])
def test_clear_makes_only_a_quarantined_host_prove_itself(admin, database, now_s, quarantine, wake_s):
    fields = {"wake_s": 200, "failures": 3, "hold_until_s": now_s + 60, "hold_reason": "veto", "saved_kwh": 4}
    save(database, quarantine=quarantine, **fields)
    VIEWS.save(database, {"a": HostView("quarantined" if quarantine else "awake")})
    assert admin.get("/v1/hosts/a").json["host"]["hold_until"] == "2027-01-15T08:01:00Z"
    cleared = admin.post("/v1/hosts/a/clear").json["cleared"]
    assert cleared == ["quarantine"] * bool(quarantine) + ["hold", "failures"]
    assert db_hosts.load_records(database)["a"] == HostRecord("a", 2, wake_s=wake_s, saved_kwh=4)
    host = admin.get("/v1/hosts/a").json["host"]
    assert (host["state"], host["last_action"]["reason"]) == ("awake", f"by admin: {', '.join(cleared)}")


def test_clear_keeps_what_the_controller_wrote_meanwhile(admin, database, monkeypatch):
    record, real_save = save(database, quarantine="no wake"), db_hosts.save_record

    def overtaken(*arguments, **options):
        monkeypatch.setattr(db_hosts, "save_record", real_save)
        real_save(database, replace(record, phase=Phase.ENABLING), leader=None)
        return real_save(*arguments, **options)

    monkeypatch.setattr(db_hosts, "save_record", overtaken)
    assert admin.post("/v1/hosts/a/clear").status_code == 200
    assert db_hosts.load_records(database)["a"] == HostRecord("a", 3, Phase.ENABLING)
    assert len(actions.actions_of(database, "a", 9)) == 1


def test_clear_forgets_a_missing_host_and_no_other(admin, database, now_s):
    for host, state in (("a", "missing"), ("b", "awake")):
        save(database, host)
        save_curve(database, HostCurve(host, 0, "wall", 8, "ok", [100.0] * 11))
        VIEWS.save(database, {host: HostView(state)})
        REPORTS.save(database, {host: HostReport(now_s, "cell")})
    assert admin.post("/v1/hosts/a/clear").json["cleared"] == ["forgotten"]
    [left] = admin.get("/v1/hosts").json["hosts"]
    assert (left["host"], left["curve_w"], load_curve(database, "a")) == ("b", [100.0] * 11, None)
    assert admin.get("/v1/actions?host=a").json["actions"][0]["action"] == "clear"


def test_actions_are_paged_newest_first(admin, database, now_s):
    actions.add_actions(
        database, *(Action(now_s, "ab"[n % 2], Event.SLEEP, str(n), True, 90) for n in range(7))
    )
    pages = list(every_page(admin, "actions", host="a", limit=2))
    assert [[action["reason"] for action in page] for page in pages] == [["6", "4"], ["2", "0"]]
    assert (pages[0][0]["advised"], pages[0][0]["saving_w"]) == (True, 90)


def test_maintenance_stops_a_power_off_and_is_recorded_once(admin, database, now_s):
    power_off = HostRecord("a", phase=Phase.STOPPING), Action(now_s, "a", Event.POWER_OFF, "")
    admin.put("/v1/maintenance", json={"on": True, "reason": "upgrade"})
    assert admin.put("/v1/maintenance", json={"on": True}).json["reason"] == "upgrade"
    with pytest.raises(settings.Conflict):
        db_hosts.save_record(database, *power_off, leader=None)
    admin.put("/v1/maintenance", json={"on": False})
    reasons = [action["reason"] for action in admin.get("/v1/actions").json["actions"]]
    assert reasons == ["off, by admin", "on, by admin: upgrade"]
    db_hosts.save_record(database, *power_off, leader=None)
    assert admin.get("/v1/maintenance").json["not_awake"] == {"a": "stopping"}


@pytest.mark.parametrize(("age_s", "acting"), [(200, True), (300, False)])
def test_a_silent_controller_is_not_acting(admin, database, now_s, age_s, acting):
    assert not admin.get("/v1/maintenance").json["controller"]["acting"]
    settings.save_setting(
        database, settings.STATUS, {"controller": "c1", "time_s": now_s - age_s, "interval_s": 60}
    )
    assert admin.get("/v1/maintenance").json["controller"]["acting"] == acting


def test_a_curve_says_what_was_measured(admin, database):
    curve_w = list(range(100, 301, 20))
    save(database)
    basis = Basis(curve_w, 0.004, 0.083, ["same_model"], 7)
    save_curve(database, HostCurve("a", 0, "wall", 8, "ok", curve_w, model="R740", basis=basis))
    host = admin.get("/v1/hosts/a").json["host"]
    shown = [host[key] for key in ("model", "curve_measured_pct", "curve_rest_from", "curve_peers")]
    assert shown == ["R740", [0, 8], ["same_model"], 7]
