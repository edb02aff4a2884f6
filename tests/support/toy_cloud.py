"""A cloud in memory with a clock of its own, for driving the real cycle through many faults quickly.

It keeps the delays that make sleep hard: a stopped host looks up for a minute, the disabled trait follows
only while the host runs, a build claims its host some time after the scheduler chose it, and shutdowns and
boots take time. tests/cloud checks the same promises on real Nova.
"""

import contextlib
from collections import Counter
from dataclasses import dataclass, field

import sqlalchemy as sa
from oslo_config import cfg

from nova_green import conf as options
from nova_green.controller.cloud.notifications import FailedBuilds
from nova_green.controller.cloud.objects import (
    DISABLED_TRAIT,
    Aggregate,
    CloudError,
    Flavor,
    Provider,
    Service,
    Snapshot,
)
from nova_green.controller.cycle import Cycle
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.threads import log_and_continue
from nova_green.core.records import DISABLED_REASON, HostReport
from nova_green.db import actions as db_actions
from nova_green.db import host_reports
from nova_green.db import settings as db_settings
from nova_green.db.database import Database
from nova_green.drivers.power import BmcError, Identity
from tests.support.databases import upgraded_in_memory

TICK_S, DOWN_AFTER_S, BOOT_S, SHUTDOWN_S = 30, 60, 90, 45
SIZE = {"VCPU": 32, "MEMORY_MB": 65536}


class Killed(BaseException):
    pass


@dataclass
class Machine:
    name: str
    uuid: str
    on: bool = True
    up_at_s: float = 0
    off_at_s: float | None = None
    heartbeat_s: float = 0
    disabled_reason: str | None = None
    trait: bool = False
    servers: list = field(default_factory=list)  # the vCPUs of each
    orphans: int = 0  # guests that Nova does not know
    bmc_dead: bool = False
    boots: bool = True
    ignores_shutdown: bool = False
    prepared: bool = False


class ToyBmc:
    def __init__(self, cloud, machine):
        self.cloud, self.machine = cloud, machine

    @contextlib.contextmanager
    def _call(self):
        with self.cloud.call():
            if self.machine.bmc_dead:
                raise BmcError("no answer")
            yield self.machine

    def is_on(self):
        with self._call() as machine:
            return machine.on

    def identity(self):
        with self._call() as machine:
            return Identity((machine.uuid,))

    def power_on(self):
        with self._call() as machine:
            self.cloud.power_on(machine)

    def shut_down(self):
        with self._call() as machine:
            self.cloud.require(
                not machine.servers and not machine.orphans, f"{machine.name} shut down in use"
            )
            self.cloud.require(machine.name in self.cloud.managed, f"{machine.name} is not managed")
            self.cloud.require(machine.disabled_reason == DISABLED_REASON, f"{machine.name} is not ours")
            self.cloud.shutdowns[machine.name] += 1
            if not machine.ignores_shutdown:
                machine.off_at_s = self.cloud.now_s + SHUTDOWN_S


class InlineSteps:
    def busy(self):
        return set()

    def start(self, host, step, *arguments):
        with log_and_continue(host):
            step(*arguments)


class FlakyDatabase(Database):
    cloud = None

    @contextlib.contextmanager
    def transaction(self):
        if self.cloud and self.cloud.database_down:
            raise sa.exc.OperationalError("connect", {}, Exception("refused"))
        with super().transaction() as connection:
            yield connection


class ToyCloud:
    dead_agents = frozenset()  # the hosts whose network agent Neutron shows as dead

    """Also the controller's gateway. Host 0 is the most efficient."""

    def __init__(self, count=5, **settings):
        self.now_s = 1e9
        self.machines = {
            f"h{n}": Machine(f"h{n}", f"4c4c4544-0042-3510-8052-b4c04f4e4d3{n}", heartbeat_s=self.now_s)
            for n in range(count)
        }
        self.bmcs = {name: ToyBmc(self, machine) for name, machine in self.machines.items()}
        self.managed = set(self.machines)
        self.api_down = self.cell_down = self.database_down = self.broker_down = False
        self.failing_hooks, self.during_hook = set(), lambda host: None
        self.kill_after_calls = None
        self.aggregates, self.schedulers = [], frozenset()
        self.violations, self.shutdowns, self._claims = [], Counter(), []
        self.database = upgraded_in_memory(FlakyDatabase)
        self.database.cloud = self
        self.conf = cfg.ConfigOpts()
        options.register(self.conf, options.activation, options.consolidation)
        self.conf([], default_config_files=[], default_config_dirs=[])
        quick = {"mode": "act", "warm_up_s": 0, "min_on_s": 60, "min_empty_s": 60, "min_off_s": 60}
        hooks = {"before_sleep_command": ["before"], "after_wake_command": ["after"]}
        self.configure(**quick | hooks | {"wake_timeout_s": 300, "max_sleeps_per_hour": 99} | settings)
        self.conf.set_override("mode", "off", "green_consolidation")
        self.failed_builds = FailedBuilds(lambda: None)
        self.cycle = self.new_controller()

    def configure(self, **settings):
        for name, value in settings.items():
            self.conf.set_override(name, value, "green_activation")

    def new_controller(self):
        token = f"{self.now_s}-{id(object())}-{db_settings.load_setting(self.database, db_settings.LEADER)}"[
            :200
        ]
        db_settings.save_setting(self.database, db_settings.LEADER, token)
        peers = (self, self.bmcs, self.conf, self.failed_builds, InlineSteps())
        store, agent_is_down = LeaderStore(self.database, token), lambda host: host in self.dead_agents
        return Cycle("toy", store, *peers, lambda: self.now_s, self._run_hooks, (), (), agent_is_down)

    def require(self, holds, violation):
        # Not an assertion: the controller would catch that, and carry on.
        if not holds:
            self.violations.append(violation)

    def run(self, seconds, until=lambda: False):
        for _ in range(int(seconds // TICK_S)):
            self._tick()
            try:
                if self.cycle is None and not self.database_down:
                    self.cycle = self.new_controller()
                if self.cycle:
                    self.cycle.run()
            except Killed:
                self.cycle = None
            assert not self.violations
            if until():
                return True
        return False

    def boot(self, vcpus, name=None):
        """The scheduler chooses now, and the claim lands after the controller's next cycle."""
        fits = [
            m for m in self.machines.values() if self.serves(m) and sum(m.servers) + vcpus <= SIZE["VCPU"]
        ]
        self._claims += [(self.now_s + TICK_S + 1, m, vcpus) for m in fits if name in (None, m.name)][:1]

    def serves(self, machine):
        return self._looks_up(machine) and not machine.trait and machine.disabled_reason is None

    def set_disabled(self, machine, reason):
        machine.disabled_reason = reason
        if self._runs(machine):
            machine.trait = reason is not None

    def power_on(self, machine):
        if not machine.on:
            machine.on, machine.up_at_s = True, self.now_s + BOOT_S

    def record(self, name):
        return self.cycle.store.record(name)

    def off(self):
        return {name for name, machine in self.machines.items() if not machine.on}

    def actions(self, name=None):
        return [a for a in db_actions.actions_since(self.database, 0) if name in (None, a.host)]

    def _runs(self, machine):
        return machine.on and machine.boots and machine.off_at_s is None and self.now_s >= machine.up_at_s

    def _looks_up(self, machine):
        return self.now_s - machine.heartbeat_s <= DOWN_AFTER_S

    def _tick(self):
        self.now_s += TICK_S
        for claim in [claim for claim in self._claims if claim[0] <= self.now_s]:
            self._claims.remove(claim)
            claim[1].servers.append(claim[2])
        reports = {}
        for machine in self.machines.values():
            if machine.off_at_s is not None and self.now_s >= machine.off_at_s:
                self.require(not machine.servers, f"{machine.name} lost power with a server on it")
                machine.on, machine.off_at_s = False, None
            if self._runs(machine):
                machine.heartbeat_s, machine.trait = self.now_s, machine.disabled_reason is not None
                # A server that is still building is not on the hypervisor, so only orphans are counted.
                reports[machine.name] = HostReport(self.now_s, "cell", machine.uuid, guests=machine.orphans)
        if not (self.database_down or self.broker_down):
            host_reports.REPORTS.save(self.database, reports)

    @contextlib.contextmanager
    def call(self):
        """The controller can be killed just before a call takes effect, or just after."""
        self._maybe_kill()
        yield
        self._maybe_kill()

    def _maybe_kill(self):
        if self.kill_after_calls is not None:
            self.kill_after_calls -= 1
            if self.kill_after_calls < 0:
                self.kill_after_calls = None
                raise Killed

    @contextlib.contextmanager
    def _api(self):
        with self.call():
            if self.api_down:
                raise CloudError("no answer")
            yield

    def _run_hooks(self, commands, host, timeout_s):
        with self.call():
            self.during_hook(host)
            self.machines[host].prepared |= commands == ["before"]
            if self.failing_hooks.intersection(commands):
                return "it failed"
            self.machines[host].prepared &= commands != ["after"]
            return ""

    def _service(self, m):
        return Service(
            m.name, m.name, "nova", self._looks_up(m), m.disabled_reason is None, m.disabled_reason or ""
        )

    def observe(self):
        if self.api_down:
            raise CloudError("no answer")
        listed = [m for m in self.machines.values() if not (self.cell_down and m.name >= "h3")]
        aggregates = [Aggregate(0, "managed", frozenset(self.managed), {"green:managed": "true"})]
        providers = {}
        for n, m in enumerate(listed):
            used = {"VCPU": sum(m.servers), "MEMORY_MB": 1024 * sum(m.servers)}
            providers[m.name] = Provider(m.name, 32, SIZE, used, SIZE, frozenset([DISABLED_TRAIT] * m.trait))
            curve = ",".join(str((100 + 10 * point) * 1.5**n) for point in range(11))
            aggregates.append(Aggregate(n + 1, m.name, frozenset([m.name]), {"green:power_curve": curve}))
        services = {m.name: self._service(m) for m in listed}
        flavors = (Flavor("small", 2, 2048),)
        unreachable = frozenset(self.machines.keys() - services)
        return Snapshot(
            services, providers, (*aggregates, *self.aggregates), flavors, unreachable, {}, self.schedulers
        )

    def services(self, host=None):
        snapshot = self.observe()
        return {
            name: one for name, one in snapshot.services.items() if host in (None, name)
        }, snapshot.unreachable

    def service(self, host):
        with self._api():
            if self.cell_down and host >= "h3":
                raise CloudError("its cell does not answer")
            return self._service(self.machines[host])

    def disable(self, service):
        with self._api():
            machine = self.machines[service.host]
            self.require(machine.disabled_reason in (None, DISABLED_REASON), "overwrote an operator's reason")
            self.set_disabled(machine, DISABLED_REASON)

    def enable(self, service):
        with self._api():
            machine = self.machines[service.host]
            self.require(machine.disabled_reason in (None, DISABLED_REASON), "enabled an operator's host")
            self.require(not machine.prepared, "enabled before the after-wake command passed")
            self.set_disabled(machine, None)

    def is_offered(self, uuid):
        with self._api():
            return not self.machines[uuid].trait

    def occupant(self, host, uuid):
        with self._api():
            return "a server" if self.machines[host].servers else ""
