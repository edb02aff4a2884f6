"""Rescue against modelled hosts. tests/cloud/test_api.py runs it against Nova and simulated BMCs."""

import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from nova_green.cli.main import main
from nova_green.controller.cloud.objects import Aggregate, CloudError, Service
from nova_green.controller.sleep.rescue import Rescue, Timing
from nova_green.core.records import DISABLED_REASON, LIBVIRT_AWAY
from nova_green.drivers.power import BmcError

AUTO = "AUTO: Connection to libvirt lost: 1"


class Host:
    """A server and its BMC. Nova calls it up throughout, as it does for a while after a host stops."""

    def __init__(self, name, on=False, boots=True, stops_after_s=None, **service):
        fields = {"up": True, "enabled": False, "disabled_reason": DISABLED_REASON} | service
        self.service = Service(name, name, "nova", **fields)
        self.boots, self.dead_bmc, self.events = boots, False, []
        self.libvirt_starts, self.managed, self.vcpus_used = True, True, 0
        self._on, self._off_at_s = on, stops_after_s and time.monotonic() + stops_after_s

    @property
    def on(self):
        return self._on and not (self._off_at_s and time.monotonic() > self._off_at_s)

    def is_on(self):
        if self.dead_bmc:
            raise BmcError("the BMC does not answer")
        return self.on

    def power_on(self):
        self._on, self._off_at_s = True, None
        self.events.append("on")
        if self.libvirt_starts and self.service.disabled_reason == AUTO:
            self.service = replace(self.service, enabled=True, disabled_reason="")


class Cloud:
    def __init__(self, *hosts):
        self.hosts = {host.service.host: host for host in hosts}
        self.unreachable, self.outages, self.offers = frozenset(), 0, True
        self.said = []

    def services(self):
        return {
            name: replace(host.service, heartbeat=str(time.monotonic()) if host.on and host.boots else "old")
            for name, host in self.hosts.items()
        }, self.unreachable

    def enable(self, service):
        if self.outages:
            self.outages -= 1
            raise CloudError("Nova does not answer")
        host = self.hosts[service.host]
        host.service = replace(host.service, enabled=True, disabled_reason="")
        host.events.append("enable")

    def observe(self):
        managed = frozenset(name for name, host in self.hosts.items() if host.managed)
        return SimpleNamespace(
            providers={
                name: SimpleNamespace(uuid=name, used={"VCPU": host.vcpus_used})
                for name, host in self.hosts.items()
            },
            aggregates=[Aggregate(1, "green", managed, {"green:managed": "true"})],
        )

    def is_offered(self, uuid):
        return self.offers and self.hosts[uuid].service.enabled

    def rescue(self, after_wake=lambda host: "", settle_s=0.0, timeout_s=10.0, bmcs=None, dry_run=False):
        bmcs = self.hosts if bmcs is None else bmcs
        rescue = Rescue(self, bmcs, after_wake, Timing(timeout_s, settle_s, 0.005), self.said.append)
        return {host: f"{result}: {detail}" for host, result, detail in rescue.run(dry_run)}


def test_a_stale_record_of_the_power_skips_no_power_on():
    cloud = Cloud(host := Host("a", up=False))
    host.answers_from_record, host.is_on, switch = True, lambda: True, host.power_on

    def power_on():
        switch()
        host.service = replace(host.service, up=True)

    host.power_on = power_on
    assert cloud.rescue(timeout_s=2) == {"a": "rescued: powered on and enabled"}


def test_only_our_hosts_are_touched():
    cloud = Cloud(
        Host("ours"),
        Host("theirs", disabled_reason="disk swap"),
        Host("fenced", forced_down=True),
        Host("enabled", enabled=True),
    )
    assert cloud.rescue() == {
        "fenced": "left: someone else has forced it down",
        "ours": "rescued: powered on and enabled",
    }
    assert [host.events for host in cloud.hosts.values()] == [["on", "enable"], [], [], []]


@pytest.mark.parametrize("power", [{}, {"on": True, "stops_after_s": 1e-6}], ids=["off", "stopping"])
def test_a_host_that_nova_disabled_in_its_shutdown_is_powered_on_and_nova_enables_it(power):
    host, woken = Host("a", disabled_reason=AUTO, **power), []
    assert "Nova has disabled it" in Cloud(host).rescue(dry_run=True)["a"]
    assert Cloud(host).rescue(woken.append, settle_s=5) == {"a": "rescued: powered on and enabled"}
    assert (host.events, woken) == (["on"], ["a"])


@pytest.mark.parametrize("on", [True, False])
def test_a_host_without_libvirt_is_never_enabled(on):
    host = Host("a", on=on, disabled_reason=AUTO)
    host.libvirt_starts = False
    outcome = Cloud(host).rescue(pytest.fail, timeout_s=10 if on else 0.5)["a"]
    assert outcome.startswith("left: ") and outcome.endswith(LIBVIRT_AWAY)
    assert host.events == ([] if on else ["on"])


def test_a_host_that_we_could_not_have_shut_down_is_named_and_not_touched():
    hosts = [Host(name, up=False, disabled_reason=AUTO) for name in ("used", "unmanaged")]
    cloud = Cloud(*hosts, Host("enabled", up=False, enabled=True))
    hosts[0].vcpus_used, hosts[1].managed = 2, False
    assert cloud.rescue() == {}
    assert not any(host.events for host in cloud.hosts.values())
    assert [text.partition(":")[0] for text in cloud.said if "yourself" in text] == list(cloud.hosts)


def test_up_without_a_new_heartbeat_is_not_up():
    host = Host("a", boots=False)
    assert "waiting for a heartbeat" in Cloud(host).rescue(timeout_s=0.2)["a"]
    assert host.events == ["on"]


def test_a_host_that_is_shutting_down_is_powered_on_before_it_is_enabled():
    host = Host("a", on=True, stops_after_s=0.2)
    Cloud(host).rescue(settle_s=5)
    assert host.events == ["on", "enable"]


def test_a_dead_or_unlisted_bmc_stops_only_a_host_that_is_off():
    cloud = Cloud(Host("dead", up=False), Host("running", on=True), Host("unlisted", up=False), Host("fine"))
    cloud.hosts["dead"].dead_bmc = cloud.hosts["running"].dead_bmc = True
    assert cloud.rescue(bmcs={name: cloud.hosts[name] for name in ("dead", "running", "fine")}) == {
        "dead": "left: the BMC does not answer",
        "fine": "rescued: powered on and enabled",
        "running": "rescued: enabled",
        "unlisted": "left: the inventory has no BMC for it",
    }


def test_hosts_go_in_parallel_and_a_failed_command_keeps_one_disabled():
    cloud, together = Cloud(*map(Host, "abc")), threading.Barrier(3, timeout=10)

    def after_wake(host):
        together.wait()
        return "ceph exited with status 1" if host == "b" else ""

    assert cloud.rescue(after_wake)["b"] == "left: it is up, but stays disabled: ceph exited with status 1"
    assert [host.service.enabled for host in cloud.hosts.values()] == [True, False, True]


def test_a_host_that_an_operator_takes_midway_stays_disabled():
    host = Host("a")

    def after_wake(_name):
        host.service = replace(host.service, disabled_reason="disk swap")
        return ""

    assert Cloud(host).rescue(after_wake) == {"a": "left: someone else has disabled it"}
    assert host.events == ["on"]


def test_an_outage_of_nova_is_waited_out_and_a_dead_cell_is_reported():
    cloud = Cloud(Host("a"))
    cloud.outages, cloud.unreachable = 3, frozenset("z")
    assert cloud.rescue() == {
        "a": "rescued: powered on and enabled",
        "z": "left: its cell does not answer, so it may be asleep",
    }


def test_a_host_that_placement_does_not_offer_is_not_rescued():
    cloud = Cloud(Host("a"))
    cloud.offers = False
    assert cloud.rescue(timeout_s=1)["a"].endswith("it is enabled, and Placement does not offer it yet")


def test_a_dry_run_changes_nothing():
    host = Host("a")
    assert Cloud(host).rescue(pytest.fail, dry_run=True) == {"a": "would rescue: the power is off"}
    assert host.events == []


@pytest.mark.parametrize(
    ("words", "message"), [([], "give --inventory"), (["--config-file", "absent.conf"], "absent.conf")]
)
def test_the_command_names_what_it_lacks(capsys, words, message):
    assert main(["rescue", *words]) == 1
    assert message in capsys.readouterr().err
