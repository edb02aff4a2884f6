"""The fakes and faults that other tests rely on, seen through the clients that the product uses."""

import uuid

import pytest
import sqlalchemy
import sushy
from pyghmi.ipmi import command

from tests.cloud.harness.clients import host_of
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


def test_each_bmc_stops_and_starts_its_compute(cloud, bmcs):
    actions = {host: "off" if host.cell == "cell2" else "soft" for host in bmcs}
    server = cloud.admin.boot(host="r730")

    for host, bmc in bmcs.items():
        assert bmc.is_on()
        bmc.switch(actions[host])
    wait_until(lambda: not any(bmc.is_on() for bmc in bmcs.values()), "all hosts to be off")
    assert not any(host.service.running for host in bmcs)

    for bmc in bmcs.values():
        bmc.switch("on")
    for host, bmc in bmcs.items():
        assert bmc.is_on()
        host.service.wait_ready()
        assert [record["action"] for record in host.power_log()] == [actions[host], "on"]
        assert host.guests_cut_off() == ({server.id} if host.name == "r730" else set())
    assert cloud.hosts["r730"].guests == [server.id]


def test_a_live_migration_can_fail_or_be_held(cloud):
    source, target = cloud.hosts["r820"], cloud.hosts["r7425"]
    server = cloud.admin.boot(host=source.name)

    with source.migrations(fail=True):
        server.live_migrate(host=target.name, block_migration="auto")
        cloud.admin.wait_migration(server, "failed")
    assert host_of(cloud.admin.wait(server)) == source.name

    with source.migrations(duration_s=600):
        server.live_migrate(host=target.name, block_migration="auto")
        cloud.admin.wait_migration(server, "running")
        assert (source.guests, target.guests) == ([server.id], [])
    cloud.admin.wait_migration(server, "completed")
    assert host_of(cloud.admin.wait(server)) == target.name
    assert (source.guests, target.guests) == ([], [server.id])


def test_one_database_can_be_cut_off(cloud):
    def count_hosts(cell):
        engine = sqlalchemy.create_engine(cloud.databases.url(cell), poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            return connection.scalar(sqlalchemy.text("SELECT COUNT(*) FROM compute_nodes"))

    with cloud.databases.unreachable("cell2"):
        assert count_hosts("cell1") == 3
        with pytest.raises(sqlalchemy.exc.OperationalError, match="Can't connect"):
            count_hosts("cell2")
    assert host_of(cloud.admin.boot(host="r730")) == "r730"
