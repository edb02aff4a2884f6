"""The toy cloud, with servers that can be migrated."""

import itertools
from dataclasses import replace

from nova_green.controller.cloud.objects import (
    DRAINING_AGGREGATE,
    Aggregate,
    CloudError,
    Flavor,
    Hypervisor,
    Migration,
    Server,
)
from nova_green.db import host_reports
from tests.support.toy_cloud import ToyCloud

MOVE_S = 45


class Guest(int):
    """Its vCPUs. It is in the `servers` of each machine that holds an allocation for it."""

    __eq__, __hash__ = object.__eq__, object.__hash__


class MovingCloud(ToyCloud):
    def __init__(self, count=4, mode="act", **settings):
        self.guests, self.groups, self.draining, self.migrations = {}, [], set(), []
        self.hypervisors, self.loads = {}, {}
        # Or: declined, failed, split (it runs on both hosts), hung, lost, or unreachable (rolled back, and
        # then put in ERROR, as by the libvirt driver when it cannot reach the target's libvirtd).
        self.outcome = "completed"
        self.move_s = MOVE_S
        self.uncounted = set()  # the hosts whose samplers cannot count their guests
        super().__init__(count, evacuation_reserve=False, burst_history_h=1)
        self.now_s += 86_400
        for name, value in ({"mode": mode, "plan_interval_s": 120} | settings).items():
            self.conf.set_override(name, value, "green_consolidation")
        self.cycle = None

    def add(self, host, vcpus=4, age_s=86_400, extra_specs=None, disk_gb=0, **fields):
        guest = Guest(vcpus)
        flavor = Flavor("f", vcpus, 1024 * vcpus, disk_gb, extra_specs or {})
        guest.server = Server(f"s{len(self.guests)}", host, flavor, self.now_s - age_s, **fields)
        guest.is_defined = guest.server.status not in ("BUILD", "ERROR")
        self.guests[guest.server.id] = guest
        self.machines[host].servers.append(guest)
        return guest.server.id

    def change(self, server, **fields):
        self.guests[server].server = replace(self.guests[server].server, **fields)

    def hosts_in_use(self):
        return {name for name, machine in self.machines.items() if machine.servers}

    def observe(self):
        snapshot = super().observe()
        ours = Aggregate(99, DRAINING_AGGREGATE, frozenset(self.draining), {"green:draining": "true"})
        hypervisors = {name: self.hypervisors.get(name, Hypervisor()) for name in snapshot.services}
        return replace(snapshot, aggregates=(*snapshot.aggregates, ours), hypervisors=hypervisors)

    def mark_draining(self, hosts, aggregate):
        with self._api():
            self.draining = set(hosts)

    def servers(self, host=None):
        return [guest.server for guest in self.guests.values() if host in (None, guest.server.host)]

    def server(self, uuid):
        return self.guests[uuid].server

    def server_groups(self):
        return self.groups

    def holdings(self, consumer):
        return {
            name for name, machine in self.machines.items() if self.guests.get(consumer) in machine.servers
        }

    def live_migrations(self, server):
        with self._api():
            return self._migrations_of(server, cold=False)

    def cold_migrations(self, server):
        with self._api():
            return self._migrations_of(server, cold=True)

    def _migrations_of(self, server, cold):
        return [
            one["migration"] for one in self.migrations if (one["server"], "was" in one) == (server, cold)
        ]

    def cold_migrate(self, server, target):
        before = self.guests[server].server
        self.require(before.status in ("ACTIVE", "SHUTOFF"), f"{server} cannot be cold-migrated")
        self.live_migrate(server, target)
        self.migrations[-1] |= {"was": before.status, "source": before.host}
        if self.guests[server].server.task_state:
            self.change(server, status="RESIZE", task_state="resize_migrating")
        return ""

    def confirm_migration(self, server):
        with self._api():
            self.settle(server, "confirmed")
            return ""

    def settle(self, server, status):
        """Confirm or revert a cold migration. Until then both hosts hold an allocation."""
        (entry,) = [
            one for one in self.migrations if (one["server"], one["migration"].status) == (server, "finished")
        ]
        left, kept = entry["source"], entry["migration"].target
        if status == "reverted":
            left, kept = kept, left
        self.machines[left].servers.remove(self.guests[server])
        self.change(server, host=kept, status=entry["was"])
        entry["migration"] = replace(entry["migration"], status=status)

    def live_migrate(self, server, target):
        with self._api():
            if self.outcome == "lost":
                raise CloudError("timed out")
            guest, declined = self.guests[server], self.outcome == "declined"
            self.require(guest.server.task_state is None, f"{server} was asked to move twice")
            number = len(self.migrations) + 1
            status, to = ("error", None) if declined else ("running", target)
            migration = Migration(number, f"m{number}", status, to)
            self.migrations.append(
                {"server": server, "migration": migration, "due_s": self.now_s + self.move_s}
            )
            if not declined:
                guest.server = replace(guest.server, status="MIGRATING", task_state="migrating")
                self.machines[target].servers.append(guest)
                self.require(sum(self.machines[target].servers) <= 32, f"{target} is overfilled")
            return ""

    def running(self):
        return [entry for entry in self.migrations if entry["migration"].status == "running"]

    def _tick(self):
        super()._tick()
        for entry in self.running():
            if entry["due_s"] <= self.now_s and self.outcome != "hung":
                self._end(entry, self.guests[entry["server"]], entry["migration"].target)
        reports = host_reports.REPORTS.load(self.database)
        for name, report in reports.items():
            machine = self.machines[name]
            if report.time_s == self.now_s:
                # Nova's driver counts stopped domains too.
                guests = sum(self.guests[one.id].is_defined for one in self.servers(name)) + machine.orphans
                guests = None if name in self.uncounted else guests
                load = self.loads.get(name, 0.5) * sum(machine.servers) / 32
                reports[name] = replace(report, guests=guests, load=load)
        host_reports.REPORTS.save(self.database, reports)

    def _end(self, entry, guest, target):
        completed = self.outcome == "completed"
        if completed and "was" in entry:
            guest.server = replace(guest.server, host=target, status="VERIFY_RESIZE", task_state=None)
            entry["migration"] = replace(entry["migration"], status="finished")
            return
        self.machines[guest.server.host if completed else target].servers.remove(guest)
        self.machines[target].orphans += self.outcome == "split"
        host = target if completed else guest.server.host
        status = "ERROR" if self.outcome == "unreachable" else entry.get("was", "ACTIVE")
        guest.server = replace(guest.server, host=host, status=status, task_state=None)
        entry["migration"] = replace(entry["migration"], status="completed" if completed else "error")


def spread(cloud, each=2):
    return [cloud.add(host) for host, _ in itertools.product(cloud.machines, range(each))]
