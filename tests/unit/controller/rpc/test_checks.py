"""What the controller believes of a report."""

import itertools

import pytest
from oslo_db.exception import DBError
from oslo_messaging import ExpectedException

from nova_green.controller.cloud.objects import CloudError
from nova_green.controller.housekeeping import SILENT_FOR_S, SilentNames
from nova_green.controller.metrics import Collector
from nova_green.controller.rpc import senders
from nova_green.controller.rpc.samples import ReportEndpoint
from nova_green.core.records import Action, Event, HostView
from nova_green.db import accounts, actions, hosts, usage
from nova_green.db.curves import load_curve, load_window
from nova_green.db.host_reports import REPORTS, VIEWS
from tests.support.databases import upgraded_in_memory
from tests.support.sampled_hours import sampled_hours
from tests.support.toy_cloud import ToyCloud

DAY = 20_000


class Rig:
    """The host `a` draws 200 W, so it is believed up to 400 W."""

    def __init__(self, with_nova=True):
        self.database, self.now_s, self.ids = upgraded_in_memory(), DAY * 86_400.0 + 3600, itertools.count()
        self.cells, self.on_host, self.asked = {"one", "two"}, {"s": "p"}, 0
        nova = self.projects_on if with_nova else None
        self.endpoints = {
            cell: ReportEndpoint(self.database, 900, lambda: self.now_s, cell, None, self.cells, nova)
            for cell in self.cells
        }
        if with_nova:
            self.lists(HostView("awake", service_id="first"))

    def projects_on(self, host, servers, since_s):
        self.asked += 1
        if self.on_host is None:
            raise CloudError("the cell is down")
        return self.on_host

    def lists(self, view, host="a"):
        VIEWS.save(self.database, {host: view})

    def report(self, cell="one", host="a", **state):
        self.now_s += 1
        arguments = host, "wall", 8, [[self.now_s, 0.5, 200]], False, {"clock_s": self.now_s} | state
        reply = self.endpoints[cell].report_samples({}, *arguments)
        self.endpoints[cell].usage.wait()
        return reply

    def charge(self, *rows, after_s=900, host="a"):
        """Whether it is acknowledged when it is sent for the second time."""
        self.now_s += after_s
        batch = {"id": str(next(self.ids)), "rows": [[DAY, *row, 0, 0][:6] for row in rows]}
        return [self.report(host=host, usage=batch).get("usage_id") for _ in range(2)][1] == batch["id"]

    def charged(self):
        rows = usage.usage_page(self.database, "project_id", (0, 10**6), None, 100)
        return {row["project_id"]: round(row["energy_kwh"], 6) for row in rows}


@pytest.mark.parametrize("view", [HostView("awake", service_id="first"), HostView("unreachable"), None])
def test_a_report_from_another_cell_changes_nothing(view):
    rig = Rig(with_nova=bool(view))
    rig.report(guests=3)
    if view:
        rig.lists(view)
    before = REPORTS.load(rig.database), load_curve(rig.database, "a")
    with pytest.raises(ExpectedException):
        rig.report("two", guests=0, usage={"id": "x", "rows": [[DAY, "s", "p", 0.01, 0, 0]]})
    with pytest.raises(ExpectedException):
        rig.endpoints["two"].report_samples({}, "a", "cpu", 2, [], calibration=True)
    assert (REPORTS.load(rig.database), load_curve(rig.database, "a")) == before and not rig.charged()


@pytest.mark.parametrize("evidence", ["new service", "new address", "cleared"])
def test_a_host_that_has_moved_is_bound_to_its_new_cell(evidence):
    rig = Rig()
    rig.report()
    if evidence == "new service":
        rig.lists(HostView("awake", service_id="second"))
    elif evidence == "new address":
        rig.cells.remove("one")
    else:
        actions.add_actions(rig.database, Action(rig.now_s + 0.5, "a", Event.CLEAR, ""))
    rig.report("two")
    assert REPORTS.load(rig.database)["a"].cell == "two"
    with pytest.raises(ExpectedException):
        rig.report("one")


def test_unlisted_names_are_few_raise_no_alert_and_keep_no_new_host_out(monkeypatch):
    monkeypatch.setattr(senders, "MAX_UNLISTED", 2)
    rig = Rig()
    for host in ("a", "x", "y", "x"):
        rig.report(host=host)
    with pytest.raises(ExpectedException):
        rig.report(host="new")
    assert not rig.charge(("", "", 0.01), host="x") and not rig.charged()
    rig.lists(HostView("awake"), "new")
    rig.report(host="new")
    samples = (
        one for family in Collector(rig.database, 60, lambda: rig.now_s).collect() for one in family.samples
    )
    assert {one.labels["host"] for one in samples if "host" in one.labels} == {"a", "new"}


def test_an_unlisted_name_expires_and_never_suspends_sleep():
    cloud = ToyCloud(2)
    cloud.run(60)
    endpoint = ReportEndpoint(cloud.database, 900, lambda: cloud.now_s)
    endpoint.report_samples({}, "ghost", "wall", 8, [[1, 0.5, 200]], False, {"guests": 0})
    endpoint.report_samples({}, "stateless", "wall", 8, [[1, 0.5, 200]])
    cloud.run(60)
    assert hosts.unlisted_names(cloud.database) == {"ghost", "stateless"}
    assert not cloud.cycle._suspend_reasons
    assert VIEWS.load(cloud.database)["h0"].service_id == "h0"
    assert cloud.run(3700, until=lambda: not hosts.unlisted_names(cloud.database))
    assert not load_window(cloud.database, "ghost") and "h0" in VIEWS.load(cloud.database)


def test_without_nova_only_a_silent_name_expires():
    rig = Rig(with_nova=False)
    names = SilentNames(rig.database)
    rig.report(host="silent")
    for monotonic_s in (0, SILENT_FOR_S + 1):
        rig.report()
        names.forget(monotonic_s)
    assert hosts.unlisted_names(rig.database) == {"a"}


def test_only_what_nova_confirms_is_charged_and_nova_is_asked_once():
    rig = Rig()
    assert rig.charge(("s", "p", 0.01), ("", "", 0.01)) and rig.charge(("s", "p", 0.01))
    assert rig.asked == 1
    assert rig.charge(
        ("s", "victim", 0.01), ("ghost", "p", 0.01), ("", "victim", 0.01), ("s", "p", 0.01, 99, 0.01)
    )
    assert rig.charged() == {"p": 0.02, "": 0.01}


def test_a_host_keeps_its_usage_while_its_cell_is_down():
    rig = Rig()
    rig.on_host = None
    assert not rig.charge(("s", "p", 0.05)) and not rig.charged()
    rig.on_host = {"s": "p"}
    assert rig.charge(("s", "p", 0.05)) and rig.charged() == {"p": 0.05}


@pytest.mark.parametrize("with_nova", [True, False])
def test_no_more_is_charged_than_the_host_can_have_drawn(with_nova):
    rig = Rig(with_nova)
    assert rig.charge(("s", "p", 999_999)) and not rig.charged()
    for _ in range(2):
        rig.charge(("s", "p", 0.05))
    assert rig.charge(("s", "p", 0.5)) and rig.charged() == {"p": 0.1}
    for _ in range(20):
        rig.charge(("s", "p", 0.05), after_s=0)
    assert rig.charged()["p"] <= 0.1 + 0.4 * (900 + 40 + 120) / 3600


def test_neither_an_outage_nor_a_clock_that_is_set_back_loses_usage():
    rig = Rig()
    for energy_kwh, after_s in [
        (0.05, 900),
        (0.05, 900),
        (0.05, 36_000),
        (2.0, 60),
        (0.05, -7200),
        (0.05, 900),
    ]:
        assert rig.charge(("s", "p", energy_kwh), after_s=after_s)
    assert rig.charged() == {"p": 2.25}


def test_a_host_has_a_bounded_number_of_rows_for_a_day(monkeypatch):
    monkeypatch.setattr(usage, "MAX_ROWS_PER_HOST_AND_DAY", 2)
    rig = Rig(with_nova=False)
    rig.charge(*((server, "p", 0.01) for server in "abcde"))
    assert rig.charged() == {"p": 0.02, "": 0.03}


def send_hours(rig, *hours, rows=(), after_s=900):
    """The hours that are stored after it has been sent three times."""
    rig.now_s += after_s
    batch = {"id": str(next(rig.ids)), "rows": list(rows), "hours": list(hours)}
    for _ in range(3):
        rig.report(usage=batch)
    return {row.hour - 24 * DAY: row.running_s for row in sampled_hours(rig.database, "a")}


def test_hours_wait_for_nova_with_their_batch_and_are_stored_once():
    rig, hour, row = Rig(), [24 * DAY, 0.01, 60, 30, 60, "newer"], [DAY, "s", "p", 0.01, 0, 0, 1.0, "newer"]
    rig.on_host = None
    assert not send_hours(rig, hour, rows=[row])
    rig.on_host = {"s": "p"}
    assert send_hours(rig, hour, rows=[row]) == {0: 60} and rig.charged() == {"p": 0.01}


def test_a_batch_whose_hours_cannot_be_stored_leaves_nothing(monkeypatch):
    def fail(*arguments):
        raise DBError

    rig = Rig(with_nova=False)
    monkeypatch.setattr(accounts, "add_sampled", fail)
    with pytest.raises(ExpectedException):
        send_hours(rig, [24 * DAY, 0.01, 60, 30, 60], rows=[[DAY, "s", "p", 0.01, 0, 0]])
    assert not rig.charged() and usage.last_batch(rig.database, "a") is None


@pytest.mark.parametrize(
    "bad",
    [
        None,
        [24 * DAY, 0.01, 60, 30],
        [24.0 * DAY, 0.01, 60, 30, 60],
        [24 * DAY, -0.01, 60, 30, 60],
        [24 * DAY, 0.01, float("nan"), 30, 60],
        [24 * DAY, 0.01, 0, 30, 60],
        [24 * DAY, 0.01, 60, 61, 60],
    ],
)
def test_a_bad_hour_is_skipped(bad):
    assert send_hours(Rig(), bad, [24 * DAY + 1, 0.01, 60, 30, 60]) == {1: 60}


@pytest.mark.parametrize("too_much", [[0.5, 900, 0, 900], [0, 9000, 0, 900], [0, 0, 0, 9000]])
def test_hours_cannot_hold_more_than_the_time_since_the_last_batch(too_much):
    rig = Rig()
    for _ in range(2):
        send_hours(rig)
    assert not send_hours(rig, [24 * DAY + 1, *too_much])


def test_vcpus_are_bounded_and_belong_to_a_server():
    rig = Rig()
    send_hours(rig, rows=[[DAY, "s", "p", 0.01, 0, 0, 999_999], [DAY, "", "", 0.01, 0, 0, 1]])
    assert not rig.charged()


@pytest.mark.parametrize(
    ("first", "stored"), [(24 * DAY - 50, -50), (5, 0), (24 * DAY + 9, 0), (48 * DAY, 0), (10**30, 0)]
)
def test_hours_may_be_late_but_those_of_a_wrong_clock_become_the_latest(first, stored):
    hours = [first, 0, 0, 0, 100], [first + 1, 0, 0, 0, 200]
    assert send_hours(Rig(), *hours) == {stored: 100, stored + 1: 200}
