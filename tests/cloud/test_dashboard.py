"""Our panels in real Horizon, in Chromium, as an admin and as a member."""

import base64
import csv
import subprocess
import sys
import time

import numpy as np
import pytest

from nova_green.accounts.hours import ACCOUNT, HOURS, MACHINE
from nova_green.accounts.rates import Kind
from nova_green.client import Client
from nova_green.core.records import Action, Phase
from nova_green.core.units import DAY_S
from nova_green.db import accounts, actions, jobs, settings
from nova_green.db.account_tables import ZONE_DAYS
from nova_green.db.usage_blocks import date_of
from tests.cloud.harness.horizon import NAME, start_horizon
from tests.cloud.harness.processes import wait_until
from tests.support import usage
from tests.support.browser import chromium
from tests.support.dashboard import ENTER, Visitor
from tests.support.live_site import write_site
from tests.support.report_pages import texts

pytestmark = pytest.mark.neighbours

ADMIN_PANELS = ("overview", "hosts", "consolidation", "capacity", "actions", "maintenance", "sites")
EMPTY_PROJECT = {
    "usage": "No energy is recorded for this project",
    "jobs": "This project has no jobs.",
    "workflows": "This project has no workflows.",
    "pools": "This project has no pools.",
    "moves": "This project has no servers.",
}
DOWN = "Error: The nova-green API does not answer."
MARKUP = '<img src=x onerror="document.title=1"> &amp;'
FORMULA = "=1+1"
DIAMOND = f"""
name: diamond
start_within: 12h
tasks:
  split: {{}}
  left: {{after: split}}
  '{MARKUP}': {{after: split}}
  join: {{after: [left, '{MARKUP}']}}
"""


@pytest.fixture(scope="module")
def visitor(running_cloud):
    with chromium() as browser:
        url = start_horizon(running_cloud)
        try:
            yield Visitor(browser, url)
        finally:
            running_cloud.services.pop(NAME).kill()


@pytest.fixture
def admin(visitor, cloud):
    visitor.log_in(cloud.admin)
    return visitor


@pytest.fixture
def member(visitor, cloud):
    visitor.log_in(cloud.member)
    return visitor


def client_of(user):
    return Client.from_session(user.session)


def days_ago(count):
    """A day's number and date. Other tests have energy only in the present month."""
    number = int(time.time() // DAY_S) - count
    return number, date_of(number).isoformat()


def by(column, rows):
    return {row[column]: row for row in rows}


def shows_markup_as_text(visitor):
    return MARKUP in visitor.text() and not texts(visitor.browser, "img[src=x]")


def site_section(folder, **readings):
    """Each reading is a value and its unit."""
    signals = {}
    for name, (value, unit) in readings.items():
        (folder / name).write_text(str(value))
        signals[name] = {"driver": "file", "path": name, "unit": unit, "expiry_s": 3600}
    return {"green_site": {"file": write_site(folder, signals=signals)}}


def test_the_panels_load_neither_numpy_nor_onnxruntime():
    script = """
import importlib, pkgutil, sys, django, nova_green.dashboard as package
from django.conf import settings
from openstack_dashboard.test import settings as usual
settings.configure(**{name: value for name, value in vars(usual).items() if name.isupper()})
django.setup()
for module in pkgutil.walk_packages(package.__path__, "nova_green.dashboard."):
    importlib.import_module(module.name)
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "nova_green.dashboard.admin.overview" in loaded.stdout.split()
    assert {"numpy", "onnxruntime"}.isdisjoint(loaded.stdout.split())


def test_an_admin_watches_and_orders_hosts(cloud, rig, admin):
    client = client_of(cloud.admin)
    rig.seed_asleep("r820")
    rig.seed("r730", quarantine="it did not wake")
    rig.start()
    rig.wait_cycles(2)

    admin.browser.requests()
    admin.open("admin/green_overview/")
    figures = admin.figures()
    assert (figures["Hosts awake"], figures["Hosts asleep"]) == ("3", "1")
    assert figures["Power now"].endswith(" W")
    assert any("r730" in check["Details"] for check in admin.rows("checks"))
    assert all(url.startswith((admin.url, "data:")) for url in admin.browser.requests())

    assert "No site is set up." in admin.open("admin/green_sites/")

    admin.open("admin/green_hosts/")
    hosts = by("Host", admin.rows("hosts"))
    assert hosts.keys() == cloud.hosts.keys()
    assert (hosts["r820"]["State"], hosts["r730"]["State"]) == ("Asleep", "Quarantined")
    [reason, *_] = client.host("r740")["host"]["awake_because"]
    assert reason.lower() in hosts["r740"]["Why it is awake, or asleep"].lower()
    admin.press("Wake", row="r820")
    assert not admin.submit()
    admin.press("Clear", row="r730")
    assert not admin.submit()
    assert not rig.record("r730").quarantine

    admin.fill(q="r74")
    admin.follow("Show")
    assert by("Host", admin.rows("hosts")).keys() == {"r740", "r7425"}
    admin.follow("r740")
    assert f"from {client.host('r740')['host']['curve_w'][0]:.0f} W when idle" in admin.text("figcaption")
    assert admin.browser.run("return document.querySelector('.samples').getBBox().width") > 300
    admin.press("Hold")
    assert "within 366 days" in admin.submit(until="2999-01-01T00:00", reason=MARKUP)
    assert not admin.submit(until="")
    assert rig.record("r740").hold_until_s > time.time()
    admin.open("admin/green_hosts/r740/")
    assert shows_markup_as_text(admin)
    admin.press("Release")
    assert not admin.submit()
    assert not rig.record("r740").hold_until_s

    rig.wait_phase(Phase.AWAKE, "r820")
    admin.open("admin/green_actions/?host=r820")
    assert {row["Host"] for row in admin.rows("history")} == {"r820"}
    assert "Wake" in by("Action", admin.rows("history"))
    actions.add_actions(rig.database, *(Action(time.time(), "c1", "order", f"n{n}") for n in range(101)))
    admin.open("admin/green_actions/?host=c1")
    admin.follow("Next\xa0»")
    assert [row["Reason"] for row in admin.rows("history")] == ["n0"]


def test_an_admin_sees_the_plan_and_a_site_and_books_capacity(cloud, rig, admin, tmp_path):
    assert "No plan has been made yet." in admin.open("admin/green_consolidation/")
    assert "No controller is acting" in admin.text()
    assert "No actions are recorded." in admin.open("admin/green_actions/")
    assert "No capacity is booked." in admin.open("admin/green_capacity/")
    admin.press("Book Capacity")
    assert "weekly" in admin.submit(name="class", flavor="c8", count=3)
    assert not admin.submit(weekly="Mon 09:00")
    [booking] = admin.rows("bookings")
    assert (booking["Servers"], booking["Every week"]) == ("3 of c8", "Mon 09:00 UTC")
    admin.press("Delete Booking")
    assert not admin.submit()
    assert not client_of(cloud.admin).bookings()["bookings"]

    cloud.admin.boot(name=MARKUP, host="r820", meta={"green:movable": "false"})
    cloud.admin.boot(name="traveller", host="hpc-node")
    cloud.admin.boot(name="anchor", host="r730", meta={"green:movable": "false"})
    for cell in ("cell1", "cell2"):
        cloud.databases.query(
            cell, "UPDATE instances SET created_at = '2020-01-01', launched_at = created_at"
        )
    cloud.admin.manage(*cloud.hosts)
    site = site_section(tmp_path, solar=(1200, "W"), price=(250, "EUR/MWh"), outside=(68, "F"))
    rig.start(mode="advise", evacuation_reserve=False, consolidation={"mode": "advise"}, more=site)
    client = client_of(cloud.admin)
    rig.wait(lambda: (client.plan()["plan"] or {}).get("moves") and client.blockers()["hosts"], "a plan")
    admin.open("admin/green_consolidation/")
    assert by("Server", admin.rows("moves"))["traveller"]["From"] == "hpc-node"
    assert "green:movable=false" in by("Server", admin.rows("blockers"))[MARKUP]["Why it cannot move"]

    def has_readings():
        signals = [one for site in client.sites()["sites"] for one in site["signals"].values()]
        return signals and not any(one["stale"] for one in signals)

    rig.wait(has_readings, "the site's readings")
    admin.open("admin/green_sites/")
    expected = {"Solar power": "1,200 W", "Tariff": "0.25 EUR/kWh", "Outside temperature": "20 °C"}
    assert admin.figures() == expected

    admin.open("admin/green_maintenance/")
    admin.tab_to("e.textContent === 'Begin Maintenance'")
    admin.keys(ENTER)
    admin.wait_form()
    admin.tab_to("e.name === 'reason'")
    assert not admin.submit(lambda: admin.keys(f"firmware{ENTER}"))
    assert rig.in_maintenance() and "firmware" in admin.text()
    admin.press("End Maintenance")
    assert not admin.submit()
    assert not rig.in_maintenance()
    rig.start()


def test_the_saving_is_drawn_and_many_hosts_come_in_pages(cloud, rig, admin):
    number, day = days_ago(20)
    hours = np.zeros(HOURS, ACCOUNT)
    hours["covered_s"], hours["baseline_kwh"], hours["used_kwh"] = 3600, 1.5, 1.0
    with rig.database.transaction() as connection:
        connection.execute(ZONE_DAYS.delete())
    accounts.save_settled(rig.database, number, [("r740", np.zeros(1, MACHINE), 24, 24)], {"nova": hours})
    admin.open("admin/green_overview/")
    with rig.database.transaction() as connection:
        connection.execute(ZONE_DAYS.delete())
    assert admin.figures()["Saving in the last 30 days"] == "12 kWh"
    assert texts(admin.browser, "[role=img] path.baseline")
    admin.tab_to("e.tagName === 'SUMMARY'")
    admin.keys(ENTER)
    assert by("Day", admin.rows("days"))[day]["Baseline"] == "36 kWh"

    for serial in range(101):
        rig.seed(f"spare-{serial:03}")
    admin.open("admin/green_hosts/?q=spare")
    assert len(admin.rows("hosts")) == 100
    admin.follow("Next\xa0»")
    assert [row["Host"] for row in admin.rows("hosts")] == ["spare-100"]


def test_every_page_says_when_the_api_is_down(cloud, admin):
    pages = [f"admin/green_{name}/" for name in ADMIN_PANELS]
    pages += [f"project/green_{name}/" for name in (*EMPTY_PROJECT, "usage/csv")]
    admin.open("admin/green_maintenance/")
    with cloud.services["green-api"].killed():
        admin.press("Begin Maintenance")
        assert "does not answer" in admin.submit()
        for page in pages:
            admin.open(page)
            assert admin.text("main [role=alert]").startswith(DOWN), page
            assert not texts(admin.browser, "main table"), page


def test_a_member_sees_nothing_of_hosts_or_of_other_projects(cloud, rig, member):
    rig.start()
    rig.wait(lambda: settings.load_setting(rig.database, jobs.CONTROLLER_INFO), "the controller to take jobs")
    others, server = client_of(cloud.admin), cloud.admin.boot(name="not-yours")
    fields = {"name": "not-yours", "flavor": "c1", "image": "blank", "networks": "none", "start_within_s": 0}
    job = others.submit_job(fields)["job"]
    pool = others.create_pool({"name": "not-yours", "members": [server.id]})["pool"]
    number, day = days_ago(45)
    usage.use(rig.database, number, "r740", server.id, server.tenant_id, 5.0)
    assert others.usage(since=day, until=day)["usage"]

    def tells_nothing():
        return not any(word in member.text("body") for word in (*cloud.hosts, "not-yours", server.id))

    for panel, message in EMPTY_PROJECT.items():
        query = f"?since={day}&until={day}&all_projects=1" if panel == "usage" else ""
        assert message in member.open(f"project/green_{panel}/{query}")
        assert tells_nothing()
    assert not texts(member.browser, "a[href*='admin/green']")
    for page in (f"jobs/{job['id']}/", f"pools/{pool['id']}/"):
        assert "HTTP 404" in member.open(f"project/green_{page}")
        assert tells_nothing()
    for panel in ADMIN_PANELS:
        page = member.download(f"admin/green_{panel}/")
        assert "not authorized" in page and not any(f">{host}<" in page for host in cloud.hosts)
    others.cancel_job(job["id"])


def test_a_member_submits_watches_and_cancels_work(cloud, rig, member, tmp_path):
    client = client_of(cloud.member)
    rig.start(more=site_section(tmp_path, solar=(0, "W")))
    rig.wait(lambda: settings.load_setting(rig.database, jobs.CONTROLLER_INFO), "the controller to take jobs")
    server = {"flavor": "c2", "image": "blank", "networks": "No network"}

    member.open("project/green_jobs/")
    member.press("Submit Job")
    assert "not a time with its unit" in member.submit(name=MARKUP, start_within_s="soon", **server)
    assert not member.submit(start_within_s="12h")
    assert shows_markup_as_text(member)
    rig.wait(lambda: client.jobs()["jobs"][0]["expected_start"], "an expected start")
    member.follow(MARKUP)
    assert "Expected at" in member.text()
    member.press("Cancel Job")
    assert not member.submit()
    rig.wait(lambda: client.jobs()["jobs"][0]["state"] == "cancelled", "the job to be cancelled")

    with cloud.services["controller"].frozen():
        member.press("Submit Job")
        assert not member.submit(name="now {$ 6*7 $}", start_within_s="0", user_data="a\nb\n", **server)
        assert member.rows("jobs")[0]["State"] == "Waiting"
    wait_until(lambda: member.rows("jobs")[0]["State"] == "Running", "the row to refresh itself")
    assert "6*7" in member.rows("jobs")[0]["Name"]
    made = cloud.admin.nova.servers.get(client.jobs()["jobs"][1]["server_id"])
    assert base64.b64decode(getattr(made, "OS-EXT-SRV-ATTR:user_data")) == b"a\nb\n"

    (secret := tmp_path / "secret").write_text("of Horizon's machine")
    (prying := tmp_path / "prying.yaml").write_text(f"tasks: {{a: {{user_data_file: {secret}}}}}")
    (diamond := tmp_path / "diamond.yaml").write_text(DIAMOND)
    member.open("project/green_workflows/")
    member.press("Submit Workflow")
    member.upload("file", prying)
    assert "user_data_file: an upload cannot name another file" in member.submit(**server)
    member.upload("file", diamond)
    assert not member.submit()
    member.follow("diamond")
    assert shows_markup_as_text(member)
    assert set(texts(member.browser, ".green-graph title")) == by("Name", member.rows("tasks")).keys()
    assert len(member.rows("tasks")) == len(texts(member.browser, ".green-graph path")) == 4
    member.press("Cancel Workflow")
    assert not member.submit()
    rig.wait(lambda: client.workflows()["workflows"][0]["state"] == "cancelled", "the workflow to end")


def test_a_member_manages_pools_and_moves_and_downloads_usage(cloud, rig, member):
    client = client_of(cloud.member)
    first, second = (cloud.member.boot(name=name) for name in (FORMULA, MARKUP))
    rig.start()

    member.open("project/green_pools/")
    member.press("Create Pool")
    assert "above the maximum" in member.submit(name="web", members=[FORMULA], minimum=2, maximum=1)
    assert not member.submit(minimum=1)
    member.press("Edit Pool")
    assert not member.submit(members=[FORMULA, MARKUP], maximum="")
    assert client.pool("web")["pool"]["maximum"] is None
    member.follow("web")
    assert by("Server", member.rows("members")).keys() == {FORMULA, MARKUP}
    member.press("Delete Pool")
    assert not member.submit()
    assert not client.pools()["pools"]

    member.open("project/green_moves/")
    member.press("Forbid Moves", row=FORMULA)
    assert not member.submit()
    assert cloud.member.nova.servers.get(first.id).metadata == {"green:movable": "false"}
    assert by("Server", member.rows("servers"))[FORMULA]["May be moved"] == "No"
    assert not any(host in member.text() for host in cloud.hosts)
    member.press("Allow Moves", row=FORMULA)
    assert not member.submit()
    assert not cloud.member.nova.servers.get(first.id).metadata

    number, day = days_ago(40)
    usage.set_rate(rig.database, Kind.PRICE, 0.25)
    for server, energy_kwh in ((first, 8.0), (second, 4.0)):
        usage.use(rig.database, number, "r740", server.id, server.tenant_id, energy_kwh, co2_kg=1.5)
    member.open("project/green_usage/")
    member.fill(since=day, until=day)
    member.follow("Show")
    [month] = member.rows("months")
    assert [month[name] for name in ("Energy", "CO₂", "Cost")] == ["12 kWh", "3 kg", "3.00 EUR"]
    assert [row["Server"] for row in member.rows("servers")] == [FORMULA, MARKUP]
    text = member.download(f"project/green_usage/csv/?since={day}&until={day}")
    rows = [(row["name"], float(row["cost"])) for row in csv.DictReader(text.splitlines())]
    assert rows == [(f"'{FORMULA}", 2.0), (MARKUP, 1.0)]
    assert "Enter a valid date" in member.open("project/green_usage/?since=soon")
    client_of(cloud.admin).delete_rate(Kind.PRICE, "1970-01-01")
