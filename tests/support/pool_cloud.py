"""The toy cloud with pools: the real pool task, and a Nova that takes a cycle to shelve or unshelve."""

import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np

from nova_green import conf as options
from nova_green.controller.cloud.objects import CloudError, Flavor, Server
from nova_green.controller.pools.members import MemberManager
from nova_green.controller.pools.metrics import PoolMetrics
from nova_green.controller.pools.task import PoolTask
from nova_green.core.pools.records import Pool
from nova_green.core.pools.utility import ResponseUtility
from nova_green.db import pools
from tests.support.job_cloud import JobCloud, ToyGlance
from tests.support.toy_cloud import SIZE, InlineSteps

BATCH = {"utility": {"table": [-20, 8, 34, 58, 80, 100]}, "minimum": 0}
WEB = {"utility": ResponseUtility()._asdict(), "service_rate_per_s": 100.0, "max_demand_per_s": 325.0}


class ToyShelveClient:
    def __init__(self, cloud):
        self.cloud, self.all, self.shelves, self.calls = cloud, {}, {}, []
        self.offloads, self.refusal, self.lose_answers = True, "", False
        self.glance, self.encrypted, self.cinder_down = ToyGlance(), set(), False
        self.settle_snapshot = self.glance.settle

    def own_user(self):
        return "controller"

    def servers(self, project):
        with self.cloud._api():
            return list(self.all.values())

    def is_gone(self, server):
        return server not in self.all

    def has_encrypted_volume(self, server):
        if self.cinder_down:
            raise CloudError("Cinder gives no answer")
        return server in self.encrypted

    def last_shelve(self, server):
        with self.cloud._api():
            return self.shelves[server]

    def shelve(self, server, user="controller"):
        with self.cloud._api():
            self.calls.append(("shelve", server))
            if self.refusal:
                return "req", self.refusal
            self.shelves[server] = str(uuid.uuid4()), user
            self.change(server, task_state="shelving")
            self.glance.owners[server] = "service" if user == "controller" else "a"
            if self.lose_answers:
                raise CloudError("timed out")
            return self.shelves[server][0], ""

    def unshelve(self, server):
        with self.cloud._api():
            self.calls.append(("unshelve", server))
            self.change(server, task_state="unshelving")
            return ""

    def offload(self, server):
        with self.cloud._api():
            self.change(server, task_state="shelving_offloading")

    def change(self, server, **fields):
        self.all[server] = replace(self.all[server], **fields)

    def place(self, key, host=None):
        vcpus, cloud = self.all[key].flavor.vcpus, self.cloud
        for machine in cloud.machines.values():
            if (
                cloud.serves(machine)
                and host in (None, machine.name)
                and sum(machine.servers) + vcpus <= SIZE["VCPU"]
            ):
                machine.servers.append(vcpus)
                return self.change(key, status="ACTIVE", host=machine.name, task_state=None)
        return self.change(key, task_state=None)

    def unshelve_as_owner(self, key):
        self.place(key)
        self.glance.delete_as("a", key)

    def tick(self):
        for key, server in self.all.items():
            if server.task_state == "unshelving" and key in self.encrypted:
                self.change(key, task_state=None)
            elif server.task_state == "unshelving":
                self.place(key)
                if self.all[key].host:
                    self.glance.delete_as("service", key)
            elif server.task_state == "shelving" and not self.offloads:
                self.change(key, status="SHELVED", task_state=None)
            elif server.task_state:
                self.cloud.machines[server.host].servers.remove(server.flavor.vcpus)
                self.change(key, status="SHELVED_OFFLOADED", host=None, task_state=None)


class PoolCloud(JobCloud):
    def __init__(self, pool_options=(), **settings):
        self.shelve_client, self.demand_per_s = ToyShelveClient(self), {}
        self.pool_options = {"mode": "act", "interval_s": 0} | dict(pool_options)
        super().__init__(**settings)

    def rounds(self, store, clock):
        options.register(self.conf, options.pools)
        for name, value in self.pool_options.items():
            self.conf.set_override(name, value, "green_pools")
        settings = self.conf.green_pools
        manager = MemberManager(store, self.shelve_client, clock)
        metrics = PoolMetrics(Path(settings.source_dir), InlineSteps(), clock)
        return [PoolTask(store, manager, metrics, settings, clock, np.random.default_rng(1))]

    def restart(self, **pool_options):
        self.pool_options |= pool_options
        self.cycle = self.new_controller()

    def add_pool(self, name, count, vcpus=4, host=None, **fields):
        """Its members are named web0, web1 and so on."""
        names = [f"{name}{number}" for number in range(count)]
        for key in names:
            self.shelve_client.all[key] = Server(
                key, None, Flavor(f"c{vcpus}", vcpus, 1024 * vcpus), self.now_s
            )
            self.shelve_client.place(key, host)
        pools.save_pool(self.database, Pool(name, "a", name, self.now_s, **{"startup_s": 0} | fields), names)

    def stored(self, name):
        return pools.load_pools(self.database, id=name)[0]

    def running(self, *names):
        active = [key for key, server in self.shelve_client.all.items() if server.status == "ACTIVE"]
        return [sum(key.startswith(name) for key in active) for name in names]

    def _tick(self):
        super()._tick()
        self.shelve_client.tick()
        for name, demand in self.demand_per_s.items():
            response_ms = 1000 / max(100 - demand / max(self.running(name)[0], 1), 1)
            metrics = {"demand_per_s": demand, "response_ms": response_ms, "time_s": self.now_s}
            pools.save_metrics(self.database, name, metrics)
