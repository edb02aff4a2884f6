"""The fakes and faults that other tests rely on, seen through the clients that the product uses."""

import uuid

import pytest
import sushy
from pyghmi.ipmi import command

from tests.cloud.harness.processes import wait_until


class Ipmi:
    def __init__(self, bmc):
        # Given str credentials, pyghmi 1.6.19 waits for ever on a second login to the same BMC.
        self._ipmi = command.Command(bmc.address, bmc.username.encode(), bmc.password.encode(), port=bmc.port)

    def switch(self, action):
        self._ipmi.set_power({"soft": "softoff"}.get(action, action))

    def is_on(self):
        return self._ipmi.get_power()["powerstate"] == "on"

    def uuid(self):
        return str(uuid.UUID(bytes_le=bytes(self._ipmi.raw_command(netfn=6, command=0x37)["data"])))

    def readings(self):
        values = {reading.name: reading.value for reading in self._ipmi.get_sensor_data()}
        return values["Pwr Consumption"], values["Inlet Temp"]


class Redfish:
    def __init__(self, bmc):
        self._root = sushy.Sushy(bmc.url, auth=sushy.auth.BasicAuth(bmc.username, bmc.password))

    def switch(self, action):
        resets = sushy.ResetType
        kind = {"on": resets.ON, "off": resets.FORCE_OFF, "soft": resets.GRACEFUL_SHUTDOWN}[action]
        self._root.get_system().reset_system(kind)

    def is_on(self):
        return self._root.get_system().power_state == sushy.PowerState.ON

    def uuid(self):
        return self._root.get_system().uuid

    def readings(self):
        chassis = self._root.get_chassis()
        watts = chassis.power.json["PowerControl"][0]["PowerConsumedWatts"]
        return watts, chassis.thermal.temperatures[-1].reading_celsius


@pytest.fixture
def bmcs(cloud):
    kinds = {"ipmi": Ipmi, "redfish": Redfish}
    return {host: kinds[host.bmc.protocol](host.bmc) for host in cloud.hosts.values()}


def test_each_bmc_reports_its_own_host(bmcs):
    for inlet_c, host in enumerate(bmcs, 30):
        host.set_extra_load(1)
        host.set_inlet_c(inlet_c)

    for inlet_c, (host, bmc) in enumerate(bmcs.items(), 30):
        assert bmc.uuid() == host.dmi("product_uuid")
        expected = pytest.approx(host.model.power_w[-1], abs=4), inlet_c
        wait_until(lambda: bmc.readings() == expected, f"the sensors of {host}", timeout_s=10)  # noqa: B023


def test_a_hard_power_off_is_seen_and_so_is_the_guest_that_it_cuts_off(cloud, bmcs):
    """After each test of sleep, the rig relies on finding neither."""
    bmcs = {host: bmc for host, bmc in bmcs.items() if host.cell == "cell2"}  # one of each kind
    server = cloud.admin.boot(host="r730")

    for bmc in bmcs.values():
        assert bmc.is_on()
        bmc.switch("off")
    wait_until(lambda: not any(bmc.is_on() for bmc in bmcs.values()), "all hosts to be off")
    assert not any(host.service.running for host in bmcs)

    for bmc in bmcs.values():
        bmc.switch("on")
    for host, bmc in bmcs.items():
        assert bmc.is_on()
        host.service.wait_ready()
        assert [record["action"] for record in host.power_log()] == ["off", "on"]
        assert host.guests_cut_off() == ({server.id} if host.name == "r730" else set())
    assert cloud.hosts["r730"].guests == [server.id]
