"""The whole controller in this process, on a mock Nova: what it refuses at its start, and its reloads."""

import contextlib
import time

import oslo_messaging
import pytest

from nova_green import rpc
from nova_green.conf.reloading import ServiceConfig
from nova_green.controller.leader_service import LeaderService
from nova_green.controller.service import Controller
from nova_green.core.records import HostRecord, Phase
from nova_green.db import settings, sites
from nova_green.db.hosts import load_records, save_record
from nova_green.db.notices import EXPIRY_S, Notice, load_notices, save_notices
from nova_green.errors import GreenError
from tests.support.live_site import write_site
from tests.support.mock_nova import MockNova
from tests.support.small_installation import HOSTS, PASSWORD, Installation, warnings_in
from tests.support.waiting import eventually

SLEEPER = HOSTS[-1]
ACT = {"mode": "act"}


class Rig(Installation):
    def __init__(self, folder, nova, stack):
        super().__init__(folder, nova)
        self.database, self._stack = self.make_database(), stack

    def build(self):
        self.conf = ServiceConfig("nova-green-controller")
        self.conf.load(self.flags)
        return Controller(self.conf)

    def start(self, **groups):
        self.write(**groups)
        self.controller = self.build()
        [self.leader] = [part for part in self.controller._parts if isinstance(part, LeaderService)]
        self.controller.start()
        # The fake broker is shared, and a listener that stayed would answer the next test's calls.
        self._stack.callback(self.leader._stop_leading)
        self._stack.callback(self.controller.stop)
        eventually(lambda: self.setting(settings.STATUS))

    def start_with_a_sleeper(self):
        asleep = HostRecord(SLEEPER, phase=Phase.ASLEEP, since_s=time.time(), wake_s=9.0, prepared=True)
        save_record(self.database, asleep, leader=None)
        self.start(green_activation=ACT)

    def reload(self, **groups):
        self.write(**groups)
        self.controller._reloader.reload()

    def setting(self, name):
        return settings.load_setting(self.database, name)

    def told(self, words):
        return [one for one in load_notices(self.database, time.time()) if words in one["text"]]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("nova_green.controller.reloader.TICK_S", 0.02)
    with MockNova(len(HOSTS), asleep_share=0.25) as nova, contextlib.ExitStack() as stack:
        yield Rig(tmp_path, nova, stack)


@pytest.mark.parametrize(
    ("group", "option", "value", "words"),
    [
        ("green_activation", "before_sleep_comand", "/bin/false", "did you mean before_sleep_command?"),
        ("green_activaton", "mode", "act", "did you mean [green_activation]?"),
        ("green_activation", "before_sleep_command", "/no/hook", "/no/hook does not exist"),
        ("green_activation", "after_wake_command", __file__, "is not executable"),
        ("green_activation", "mode", "acts", "must be one of advise, act"),
        ("green_activation", "inventory", "{}/inventroy.toml", "/inventory.toml?"),
        ("green_site", "file", "/no/site.toml", "/no/site.toml does not exist"),
        ("green_nova", "cafile", "/no/ca.pem", "cafile: /no/ca.pem does not exist"),
        ("green_nova", "password", f"a${PASSWORD}", "written as $$"),
        ("green_jobs", "queue_policy", "earliest_deadline", "did you mean earliest-deadline?"),
    ],
)
def test_the_controller_refuses_to_start(rig, group, option, value, words):
    rig.write(**{group: {option: value.format(rig.folder)}})
    with pytest.raises(GreenError) as caught:
        rig.build()
    assert words in str(caught.value) and PASSWORD not in str(caught.value)


def test_it_refuses_the_missing_programs_and_files_of_the_inventory_and_the_sites(rig):
    rig.write_inventory(**{SLEEPER: {"on_command": ["/no/pdu"]}})
    rig.write(green_site={"file": write_site(rig.folder, policy="absent.onnx")})
    with pytest.raises(GreenError, match=f"{SLEEPER}': on_command: /no/pdu does not.*absent.onnx does not"):
        rig.build()


def test_thresholds_and_modes_reload_under_the_same_lead(rig, caplog):
    rig.start()
    token, cycle = rig.setting(settings.LEADER), rig.leader._cycle
    rig.write(green_activation=ACT | {"min_on_s": 7}, green_consolidation={"overload_pct": 50})
    rig.controller.reset()
    eventually(lambda: rig.setting(settings.STATUS)["mode"] == "act")
    assert (rig.setting(settings.LEADER), rig.leader._cycle) == (token, cycle)
    assert cycle._sleep._planner.settings.min_on_s == 7
    assert cycle._consolidation._settings.overload_pct == 50
    assert not [line for line in warnings_in(caplog) if "restart" in line or "immutable" in line]


@pytest.mark.parametrize("bad", ["name", "value", "syntax", "inventory", "missing"])
def test_a_bad_file_leaves_all_old_settings_until_it_is_mended(rig, bad, caplog):
    rig.start()
    more = {"name": {"min_of_s": 1}, "value": {"min_off_s": "nan"}}.get(bad, {})
    rig.write_inventory(HOSTS[:2], **{HOSTS[0]: {"colour": "red"}} if bad == "inventory" else {})
    rig.write(green_activation={"min_on_s": 7} | more)
    if bad == "syntax":
        rig.path.write_text(f"{rig.path.read_text()}password {PASSWORD}\n")
    if bad == "missing":
        rig.path.unlink()
    rig.controller.reset()
    [notice] = eventually(lambda: rig.told("old settings stay in force"))
    assert notice["is_failure"] and "old settings stay in force" in caplog.text
    assert (rig.conf.green_activation.min_on_s, list(rig.leader._bmcs)) == (1800, HOSTS)
    assert PASSWORD not in notice["text"] + "".join(warnings_in(caplog))
    rig.write_inventory()
    rig.reload(green_activation={"min_on_s": 7})
    assert rig.conf.green_activation.min_on_s == 7
    eventually(lambda: not rig.told("old settings"))


def test_what_needs_a_restart_is_named_without_its_value(rig):
    rig.start()
    rig.reload(
        DEFAULT={"transport_url": "fake:/other", "compute_driver": "not ours"},
        green_nova={"password": "another"},
        green_activation={"interval_s": 9, "min_on_s": 7},
        green_api={"bind_port": 1},
    )
    [notice] = eventually(lambda: rig.told("restart"))
    names = "[DEFAULT] transport_url, [green_activation] interval_s, [green_nova] password"
    assert notice["text"] == f"a restart is needed for {names}"
    assert (rig.conf.green_activation.interval_s, rig.conf.green_activation.min_on_s) == (0.1, 7)
    rig.reload()
    eventually(lambda: not rig.told("restart"))


def test_a_misspelt_host_is_named_with_the_host_that_has_no_bmc(rig, caplog):
    rig.write_inventory([*HOSTS[:3], "host00030"])
    rig.start()
    assert eventually(lambda: rig.told(f"host00030, which Nova does not list (did you mean {SLEEPER}?)"))
    assert rig.told(f"no BMC for {SLEEPER}")
    eventually(lambda: "host00030" in caplog.text)
    kept = rig.leader._bmcs[HOSTS[0]]
    rig.write_inventory()
    rig.reload()
    assert rig.leader._bmcs[HOSTS[0]] is kept
    eventually(lambda: not rig.told("inventory"))


def test_a_sleeping_host_keeps_its_bmc(rig):
    rig.start_with_a_sleeper()
    rig.write_inventory(HOSTS[:3])
    rig.reload(green_activation=ACT)
    eventually(lambda: rig.told(f"the new inventory has no BMC for {SLEEPER}"))
    assert SLEEPER in rig.leader._bmcs


def test_new_tasks_wait_for_a_held_request(rig):
    rig.start_with_a_sleeper()
    token, cycle = rig.setting(settings.LEADER), rig.leader._cycle
    transport = oslo_messaging.get_rpc_transport(rig.conf)
    scheduler = oslo_messaging.get_rpc_client(transport, rpc.leader_target(), timeout=20)
    request = {"id": "r", "project_id": "p", "servers": [], "count": 1, "can_wait": True}
    request["candidates"] = [[SLEEPER, 1, 1, True, False]]

    def ask():
        return scheduler.call({}, "hold_request", request=request)["status"]

    assert ask() == rpc.HoldStatus.WAIT
    site = {"file": write_site(rig.folder)}
    rig.reload(green_activation=ACT, green_pools=ACT, green_site=site)
    eventually(lambda: ask() and rig.told("these stay old: [green_pools] mode, the site file"))
    assert (ask(), rig.leader._cycle, rig.conf.green_pools.mode) == (rpc.HoldStatus.WAIT, cycle, "advise")
    eventually((rig.folder / f"{SLEEPER}.on").exists)
    rig.nova.hosts[SLEEPER].up = True
    eventually(lambda: ask() == rpc.HoldStatus.GO)
    scheduler.call({}, "end_hold", id="r", outcome="served")
    eventually(lambda: rig.leader._cycle not in (cycle, None) and "lab" in sites.load_statuses(rig.database))
    assert (rig.conf.green_pools.mode, rig.setting(settings.LEADER)) == ("act", token)
    assert load_records(rig.database)[SLEEPER].phase == Phase.AWAKE


def test_the_notices_of_a_stopped_controller_expire(rig):
    for key in "ab":
        save_notices(rig.database, key, key, [Notice("configuration", "text")], 0)
    save_notices(rig.database, "a", "a again", [], 1)
    assert [one["controller"] for one in load_notices(rig.database, EXPIRY_S)] == ["b"]
    assert load_notices(rig.database, EXPIRY_S + 1) == []
