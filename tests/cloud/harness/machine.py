"""The hardware of one compute host, as files that its hypervisor, its BMC and the tests all see."""

import json
import signal
import time
from pathlib import Path

from tests.cloud.harness.processes import Process, replace_text

BMC_USER = "admin"


class Machine:
    """It is on exactly while its nova-green-compute process is running."""

    def __init__(self, state, name):
        self.name = name
        self.directory = Path(state, "hosts", name)
        self._process = Process(state, name)

    def read(self, name):
        return json.loads((self.directory / name).read_text())

    def write(self, name, value):
        # A bare number in JSON is also what ipmi_sim expects in a sensor's file.
        replace_text(self.directory / name, json.dumps(value))

    def dmi(self, name):
        return (self.directory / "dmi" / name).read_text().strip()

    @property
    def is_on(self):
        return self._process.running

    def switch(self, action):
        """Carry out `on`, `soft` or `off` for a BMC, without waiting for start-up or shutdown."""
        record = {
            "time_s": time.time(),
            "action": action,
            "was_on": self.is_on,
            "guests": self.read("guests"),
        }
        with (self.directory / "power.log").open("a") as log:
            log.write(json.dumps(record) + "\n")
        if action == "on":
            self._process.spawn()
            return
        self.write("power_w", round(self.read("model")["sleep_w"]))
        if action == "soft":
            self._process.signal(signal.SIGTERM)
        else:
            self._process.kill()

    def power_log(self):
        """Every action of the BMC: `time_s`, `action`, `was_on`, and the `guests` on the host just then."""
        return [json.loads(line) for line in (self.directory / "power.log").read_text().splitlines()]
