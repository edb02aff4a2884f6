"""The accounts against the modelled machines, whose power this test adds up by itself."""

import contextlib
import threading
import time
from collections import Counter

import numpy as np
import pytest

from nova_green.accounts.statement import Statement
from nova_green.controller.accounts.task import STORED
from nova_green.core.records import Phase
from nova_green.db import accounts, settings
from nova_green.db.account_tables import HOST_DAYS, ZONE_DAYS
from nova_green.db.rates import load_rates

# More than the samplers keep back, so that none of their hours is from before the accounts.
LEAD_S = 12
# The seconds of a shutdown and a boot are partly estimated. That error is of a fixed size, up to about 1 kJ,
# and over a single minute it would use up the whole tolerance.
MEASURED_S = 240
# Long enough to outweigh that error, since a sleep of a few seconds saves nothing.
ASLEEP_S = 150


@contextlib.contextmanager
def true_meter(hosts):
    """It gives the energy of each host between two times, in kWh."""
    readings, done = [], threading.Event()

    def read():
        while not done.wait(0.05):
            readings.append((time.time(), *(host.read("power_w") for host in hosts)))

    def energy_kwh(start_s, end_s):
        time_s, *by_host_w = np.array(readings).T
        assert time_s[0] < start_s + 1
        spans_s = np.diff(time_s.clip(start_s, end_s))
        return {
            host.name: spans_s @ power_w[:-1] / 3.6e6 for host, power_w in zip(hosts, by_host_w, strict=True)
        }

    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield energy_kwh
    finally:
        done.set()
        thread.join()


@pytest.mark.timeout(600)
def test_the_accounts_match_the_meters_through_a_sleep_and_restarts(cloud, rig):
    def settled():
        """Each host's energy, and the time up to which that reaches."""
        with rig.database.transaction():
            hosts, rates = (
                accounts.host_totals(rig.database, 0, 10**6),
                load_rates(rig.database, today - 1, today + 1),
            )
        statement = Statement(rates)
        return hosts, statement, since_s + 3600 * (statement.total() or {"hours": 0})["hours"]

    today = int(time.time() // 86400)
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
        time.sleep(ASLEEP_S)
        cloud.hosts["r7425"].service.restart()
        cloud.hosts["r820"].service.kill()
        cloud.hosts["r820"].service.start()
        controller.restart()
        rig.wait_cycles(2)
        rig.set_maintenance()
        rig.wait_back("r740")
        end_s = max(time.time() + 6, since_s + MEASURED_S)
        time.sleep(end_s - time.time())
        rig.wait(lambda: settled()[2] > end_s, "the accounts to be settled")
        hosts, statement, until_s = settled()

        expected_kwh, used_kwh = true_kwh(since_s, until_s), Counter()
        for one in hosts:
            used_kwh[one.host] += one.energy_kwh
        errors = {host: f"{used_kwh[host] / kwh - 1:+.2%}" for host, kwh in expected_kwh.items()}
        print(f"They differ by {used_kwh.total() / sum(expected_kwh.values()) - 1:+.2%}: {errors}")
        assert used_kwh.total() == pytest.approx(sum(expected_kwh.values()), rel=0.01), errors
    assert statement.total()["metered_share"] > 0.5
    causes = {
        row["cause"]: row["saved_kwh"] for row in cloud.cli("savings", "--since", "2020", "--by", "cause")
    }
    idle_kwh = cloud.hosts["r740"].model.power_w[0] * (until_s - since_s) / 3.6e6
    saved_kwh = idle_kwh - expected_kwh["r740"]
    print(f"The sleep saved {saved_kwh:.6f} kWh, and the accounts say {causes['sleep']:.6f}")
    # A boot without a reading is taken to draw far more than the modelled one does.
    assert causes["sleep"] == pytest.approx(saved_kwh, rel=0.5)
