"""The faults. They come one at a time, and each kind comes once in a round, in a random order."""

import contextlib
import errno
import fcntl
import functools
import os
import sqlite3
import time

from tests.cloud.harness.processes import Process, wait_until
from tests.soak.cloud import CONTROLLERS, DATABASE, DISK, PATIENCE_S, insist
from tests.soak.records import Fault, Part, say

OPERATORS_REASON = "a disk is being swapped"


class Faults:
    def __init__(self, cloud, tally, random, stop, pace):
        """`pace` is the share of their usual length that the faults and the pauses get."""
        self._cloud, self._tally, self._random, self._stop, self._pace = cloud, tally, random, stop, pace
        self._round = []
        self._kinds = {
            "broker restarted": lambda: self._kill(Part.BROKER, "rabbitmq", longest_s=15),
            "database hung": self._hang_database,
            "database unreachable": self._hide_database,
            "disk full": self._fill_disk,
            "operator disabled a host": self._disable,
            "BMC killed": self._kill_bmc,
            "BMC frozen": lambda: self._freeze(Part.BMC, f"bmc-{self._any_host()}"),
            "compute service killed": self._kill_compute,
            "compute service frozen": self._freeze_compute,
        }
        for verb, strike in (("killed", self._kill), ("frozen", self._freeze)):
            self._kinds |= {
                f"one controller {verb}": functools.partial(self._strike_one_controller, strike),
                f"both controllers {verb}": functools.partial(strike, Part.CONTROLLER, *CONTROLLERS),
                f"API {verb}": functools.partial(strike, Part.API, "green-api"),
                f"scheduler {verb}": functools.partial(strike, Part.SCHEDULER, "scheduler"),
            }

    def run(self):
        while not self._stop.wait(self._random.uniform(10, 40) * self._pace):
            self._round = self._round or self._random.sample(sorted(self._kinds), len(self._kinds))
            kind = self._round.pop()
            say(f"fault: {kind}")
            with self._tally.trying(f"finish the fault '{kind}'"):
                self._kinds[kind]()
                self._tally.count(f"faults: {kind}")
            self.restart_the_dead()

    def restart_the_dead(self):
        """Between faults, only hosts may be stopped."""
        for name, service in self._cloud.services.items():
            if name not in self._cloud.hosts and not service.running:
                self._tally.fail(f"{name} has ended by itself: {service.tail(2)}")
                with self._tally.trying(f"start {name}"):
                    self._start(service)

    @contextlib.contextmanager
    def _noted(self, part, host=None):
        self._tally.faults.append(fault := Fault(part, time.time(), host=host))
        try:
            yield
        finally:
            fault.end_s = time.time()
            say(f"fault over after {fault.end_s - fault.start_s:.0f} s: {part} {host or ''}")

    def _last(self, shortest_s=5, longest_s=60, each_second=lambda: None):
        end_s = time.monotonic() + self._random.uniform(shortest_s, longest_s) * self._pace
        while not self._stop.wait(1) and time.monotonic() < end_s:
            each_second()

    def _start(self, service):
        def start():
            Process.spawn(service)
            service.wait_ready(PATIENCE_S // 3)

        insist(self._tally, f"start {service.name}", start, attempts=3)

    def _kill(self, part, *names, longest_s=60):
        with self._noted(part), contextlib.ExitStack() as undo:
            for name in names:
                undo.callback(self._start, self._cloud.services[name])
                self._cloud.services[name].kill()
            self._last(longest_s=longest_s)

    def _freeze(self, part, *names, host=None):
        with self._noted(part, host), contextlib.ExitStack() as undo:
            for name in names:
                undo.enter_context(self._cloud.services[name].frozen())
            self._last()

    def _strike_one_controller(self, strike):
        strike(Part.CONTROLLER, self._random.choice(CONTROLLERS))

    def _any_host(self, suits=lambda host, service: True):
        services = self._cloud.admin.compute_services()
        hosts = sorted(self._cloud.hosts.items())
        return self._random.choice([name for name, host in hosts if suits(host, services[name])])

    def _kill_bmc(self):
        host = self._cloud.hosts[self._any_host()]
        with self._noted(Part.BMC, host.name), contextlib.ExitStack() as undo:
            undo.callback(self._start, host.bmc.service)
            # Not while it starts its host, or the harness would lose track of that process.
            with (self._cloud.site.state / f"run/{host.name}.json").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                host.bmc.service.kill()
            self._last()

    def _freeze_compute(self):
        name = self._any_host(lambda host, service: host.is_on)
        self._freeze(Part.COMPUTE, name, host=name)

    def _kill_compute(self):
        """Its BMC now says that the host is off. Its guests outlive that, and the BMC logs nothing."""
        name = self._any_host(lambda host, service: host.is_on and service.status == "enabled")
        host = self._cloud.hosts[name]
        known = len(host.power_log())

        def is_back():
            # Once the controller has shut the host down, it is for the controller to wake.
            if any(record["action"] != "on" for record in host.power_log()[known:]):
                return True
            Process.spawn(host.service)
            return host.service.is_ready()

        with self._noted(Part.COMPUTE, name), contextlib.ExitStack() as undo:
            undo.callback(wait_until, is_back, f"{name} to be back", PATIENCE_S, interval_s=2)
            host.service.kill()
            self._last()

    def _disable(self):
        admin, tally = self._cloud.admin, self._tally
        # Nova would wait for the answer of a host that is off, but that it still shows as up.
        name = self._any_host(lambda host, service: host.is_on or service.state == "down")
        service_id = admin.compute_services()[name].id

        def check():
            with tally.trying("read the operator's host"):
                found = admin.compute_services()[name]
                if (found.status, found.disabled_reason) != ("disabled", OPERATORS_REASON):
                    tally.fail(f"the operator's {name} is now {found.status}: {found.disabled_reason}")

        try:
            admin.nova.services.disable_log_reason(service_id, OPERATORS_REASON)
            with self._noted(Part.OPERATOR, name):
                self._last(60, 90)
                check()
        finally:
            insist(tally, f"enable {name}", lambda: admin.nova.services.enable(service_id))

    def _hang_database(self):
        with self._noted(Part.DATABASE), _locked_database():
            self._last()

    def _hide_database(self):
        hidden = DATABASE.parent.with_name("hidden")
        with self._noted(Part.DATABASE):
            # Between transactions, since SQLite must not be parted from a journal that is in use.
            with _locked_database():
                DATABASE.parent.rename(hidden)
            try:
                self._last()
            finally:
                hidden.rename(DATABASE.parent)

    def _fill_disk(self):
        if not os.path.ismount(DISK):
            raise RuntimeError(f"{DISK} is not a disk of its own")
        path = DISK / "filler"

        def fill():
            try:
                with path.open("ab", buffering=0) as file:
                    while True:
                        file.write(bytes(2**20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

        with self._noted(Part.DISK):
            try:
                fill()
                self._last(20, 70, each_second=fill)
            finally:
                path.unlink()


@contextlib.contextmanager
def _locked_database():
    with contextlib.closing(sqlite3.connect(DATABASE, timeout=60, isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield
