import threading
import time

import pytest

from nova_green.controller.sleep import bmc_poller
from nova_green.db.database import Database
from nova_green.db.host_reports import READINGS
from nova_green.drivers.power import BmcError, Sensors
from tests.support.waiting import eventually


class Fake:
    def __init__(self, read=lambda: Sensors(200, 21)):
        self.read, self.calls = read, 0

    def read_sensors(self):
        self.calls += 1
        return self.read()


@pytest.fixture
def database(tmp_path):
    return Database(f"sqlite:///{tmp_path}/green.sqlite")


@pytest.fixture
def poll(database):
    pollers = []

    def poll(bmcs, active=lambda: True):
        pollers.append(bmc_poller.BmcPoller(database, bmcs, 0.01, active))
        pollers[-1].start()

    yield poll
    for poller in pollers:
        poller.stop()


@pytest.mark.logs_traceback("ZeroDivisionError")
def test_more_dead_bmcs_than_threads_delay_no_other(database, poll, monkeypatch):
    monkeypatch.setattr(bmc_poller, "THREADS_PER_LANE", 2)
    database.upgrade()
    answering = threading.Event()

    def dead():
        answering.wait()
        raise BmcError("no answer")

    answering.set()
    bmcs = {f"dead{n}": Fake(dead) for n in range(6)} | {"bug": Fake(lambda: 1 / 0), "live": Fake()}
    poll(bmcs)
    eventually(lambda: len(READINGS.load(database)) == 8)
    answering.clear()
    calls = bmcs["live"].calls
    eventually(lambda: bmcs["live"].calls > calls + 10)
    answering.set()
    stored = READINGS.load(database)
    assert (stored["live"].power_w, stored["live"].inlet_c, stored["dead0"].problem) == (200, 21, "no answer")
    assert "ZeroDivisionError" in stored["bug"].problem


def test_only_the_leader_polls_and_it_outlasts_its_database(database, poll, caplog):
    bmc, asked, leader = Fake(), [], threading.Event()
    poll({"a": bmc}, lambda: asked.append(1) or leader.is_set())
    eventually(lambda: len(asked) > 3)
    assert bmc.calls == 0
    leader.set()
    eventually(lambda: bmc.calls > 5)  # with no tables yet
    database.upgrade()
    assert eventually(lambda: READINGS.load(database))["a"].time_s == pytest.approx(time.time(), abs=60)
    assert "cannot be stored" in caplog.text
