"""The accounts against the modelled machines, whose power this test adds up by itself."""

import contextlib
import threading
import time

import numpy as np
import pytest

from nova_green.controller.accounts.task import STORED
from nova_green.core.records import Phase
from nova_green.db import accounts, settings
from nova_green.db.account_tables import HOST_DAYS, ZONE_DAYS

# More than the samplers keep back, so that none of their hours is from before the accounts.
LEAD_S = 12


@contextlib.contextmanager
def true_meter(hosts):
    """It gives the energy of all hosts between two times, in kWh."""
    readings, done = [], threading.Event()

    def read():
        while not done.wait(0.05):
            readings.append((time.time(), sum(host.read("power_w") for host in hosts)))

    def energy_kwh(start_s, end_s):
        time_s, power_w = np.array(readings).T
        total_j = np.append(0, np.cumsum(np.diff(time_s) * power_w[:-1]))
        assert time_s[0] < start_s + 1
        return float(np.diff(np.interp([start_s, end_s], time_s, total_j))[0]) / 3.6e6

    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield energy_kwh
    finally:
        done.set()
        thread.join()


def test_the_accounts_match_the_meters_through_a_sleep_and_restarts(cloud, rig):
    def stored_s():
        return settings.load_setting(rig.database, STORED)["until_s"]

    def settled_total():
        """A write is followed by its settlement, which is surely over when two more cycles are."""
        after_s = time.time() + 6
        rig.wait(lambda: stored_s() > after_s, "the accounts to be stored")
        rig.wait_cycles(3)
        cloud.services["controller"].kill()
        return cloud.cli("savings", "--since", "2020", "--by", "cause")

    cloud.admin.boot(vcpus=32, host="r7425")
    cloud.admin.boot(vcpus=64, host="hpc-node")
    with true_meter(cloud.hosts.values()) as true_kwh:
        controller = rig.start(sensor_interval_s=1)
        rig.wait_cycles(LEAD_S)
        controller.kill()
        since_s = time.time() - LEAD_S
        with rig.database.transaction() as connection:
            connection.execute(HOST_DAYS.delete())
            connection.execute(ZONE_DAYS.delete())
            settings.write_setting(connection, STORED, {"since_s": since_s, "until_s": since_s})

        cloud.admin.manage("r740")
        controller.start()
        rig.wait_phase(Phase.ASLEEP, "r740")
        cloud.hosts["r730"].set_extra_load(0.2)
        time.sleep(4)
        cloud.hosts["r730"].set_extra_load(0)
        cloud.hosts["r7425"].service.restart()
        cloud.hosts["r820"].service.kill()
        cloud.hosts["r820"].service.start()
        controller.restart()
        rig.set_maintenance()
        rig.wait_back("r740")
        causes = {row["cause"]: row["saved_kwh"] for row in settled_total()}

        totals = accounts.host_totals(rig.database, 0, 10**6)
        used_kwh, expected_kwh = sum(one.energy_kwh for one in totals), true_kwh(since_s, stored_s())
        print(f"The accounts differ from the meters by {used_kwh / expected_kwh - 1:+.2%}")
        assert used_kwh == pytest.approx(expected_kwh, rel=0.01)
        assert sum(one.metered_kwh for one in totals) > used_kwh / 2
        assert causes["sleep"] > 0
    controller.start()
