"""Whatever happens, in whatever order: no host loses power with a server on it, and none is left stranded."""

import logging

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from nova_green.db import settings as db_settings
from tests.support.libvirt_cloud import LibvirtCloud
from tests.support.toy_cloud import Killed

pytestmark = pytest.mark.slow

NAMES = st.sampled_from(["h1", "h2", "h3"])
FAULTS = ("api_down", "cell_down", "database_down", "broker_down")
OPERATOR = "under repair"


class Errors(logging.Handler):
    """The controller survives its own bugs, so they show only in its log."""

    def __init__(self):
        super().__init__()
        self.tracebacks = []

    def emit(self, record):
        self.tracebacks += [self.format(record)] * bool(record.exc_info)


class Sleep(RuleBasedStateMachine):
    """Each rule changes one thing and lets a little time pass. The toy cloud checks safety at every call."""

    def __init__(self):
        super().__init__()
        self.errors = Errors()
        logging.getLogger("nova_green").addHandler(self.errors)
        quick = {
            "min_on_s": 0,
            "min_empty_s": 0,
            "veto_hold_s": 60,
            "manual_hold_s": 60,
            "breaker_window_s": 60,
        }
        self.cloud = LibvirtCloud(4, evacuation_reserve=False, **quick)
        self.deposed = None

    @initialize(cycles=st.integers(0, 40))
    def start(self, cycles):
        self.cloud.run(30 * cycles)

    @rule(cycles=st.integers(1, 8))
    def wait(self, cycles):
        self.cloud.run(30 * cycles)

    @rule(name=NAMES)
    def boot(self, name):
        self.cloud.boot(1, name)
        self.wait(1)

    @rule(name=NAMES)
    def delete_servers(self, name):
        self.cloud.machines[name].servers.clear()
        self.wait(1)

    @rule(fault=st.sampled_from(FAULTS), cycles=st.integers(1, 6))
    def outage(self, fault, cycles):
        setattr(self.cloud, fault, True)
        self.wait(cycles)
        setattr(self.cloud, fault, False)

    @rule(name=NAMES, fault=st.sampled_from(["bmc_dead", "ignores_shutdown", "boots"]))
    def break_or_mend_hardware(self, name, fault):
        machine = self.cloud.machines[name]
        setattr(machine, fault, not getattr(machine, fault))
        self.wait(1)

    @rule(name=NAMES)
    def break_or_mend_libvirt(self, name):
        self.cloud.broken ^= {name}
        self.wait(1)

    @rule(first=st.booleans(), late_s=st.sampled_from([0, 60]))
    def reorder_the_daemons(self, first, late_s):
        self.cloud.libvirt_stops_first, self.cloud.libvirt_late_s = first, late_s

    @rule(hook=st.sampled_from(["before", "after"]))
    def break_or_mend_a_command(self, hook):
        self.cloud.failing_hooks ^= {hook}
        self.wait(1)

    @rule(name=NAMES)
    def swap_bmcs_of_serving_hosts(self, name):
        cloud = self.cloud
        # Nothing could wake a host whose BMC was swapped after it fell asleep.
        serving = all(cloud.serves(cloud.machines[host]) for host in ("h0", name))
        if serving and cloud.bmcs["h0"].machine.name == "h0":
            cloud.bmcs[name], cloud.bmcs["h0"] = cloud.bmcs["h0"], cloud.bmcs[name]
        self.wait(1)

    @rule(calls=st.integers(0, 20))
    def kill_the_controller(self, calls):
        self.cloud.kill_after_calls = calls
        self.wait(2)

    @rule()
    def lose_the_lock_unawares(self):
        self.deposed, self.cloud.cycle = self.cloud.cycle, self.cloud.new_controller()
        self.wait(1)

    @rule()
    def the_deposed_controller_carries_on(self):
        try:
            if self.deposed:
                self.deposed.run()
        except Killed:
            self.deposed = None

    @rule(name=NAMES, reason=st.sampled_from([OPERATOR, None]))
    def operator_sets_the_service(self, name, reason):
        self.cloud.set_disabled(self.cloud.machines[name], reason)
        self.wait(1)

    @rule(name=NAMES)
    def operator_powers_on(self, name):
        self.cloud.power_on(self.cloud.machines[name])
        self.wait(1)

    @rule(on=st.booleans())
    def maintenance(self, on):
        db_settings.save_setting(self.cloud.database, db_settings.MAINTENANCE, {"on": on})
        self.wait(1)

    def teardown(self):
        cloud = self.cloud
        cloud.failing_hooks.clear()
        cloud.broken.clear()
        for machine in cloud.machines.values():
            machine.bmc_dead, machine.boots = False, True
        db_settings.save_setting(cloud.database, db_settings.MAINTENANCE, {"on": True})
        ours = [machine for machine in cloud.machines.values() if machine.disabled_reason != OPERATOR]
        try:
            assert cloud.run(1800, lambda: all(m.on and cloud.serves(m) and not m.prepared for m in ours))
            assert not self.errors.tracebacks
        finally:
            logging.getLogger("nova_green").removeHandler(self.errors)


TestSleep = Sleep.TestCase
TestSleep.settings = settings(
    derandomize=True,
    max_examples=40,
    stateful_step_count=25,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
