"""The toy cloud with users' jobs: the real job task, and a Nova that can lose or delay a create call."""

import itertools
import re
import uuid
from dataclasses import replace

from nova_green import conf as options
from nova_green.controller.cloud.job_servers import CONSOLE_LINES, ConsoleError, JobServer, Refused
from nova_green.controller.cloud.objects import CloudError
from nova_green.controller.cycle import Cycle
from nova_green.controller.jobs.task import JobTask, open_policies
from nova_green.controller.state.site_link import SiteLink, SiteTargets, Supply
from nova_green.controller.state.store import LeaderStore
from nova_green.core.jobs.records import Job, JobState, Submission
from nova_green.core.jobs.results import CUT_NOTICE, MAX_CONSOLE_BYTES
from nova_green.core.records import HostRecord
from nova_green.core.units import DAY_S
from nova_green.db import hosts, jobs
from nova_green.db import settings as db_settings
from tests.support.toy_cloud import SIZE, InlineSteps, ToyCloud


class ToyGlance:
    """A shelve's snapshot belongs to whoever asked for it, and only its owner or an admin can delete it."""

    def __init__(self):
        self.owners, self.down = {}, False  # by server

    def settle(self, server, project_id, since_s, needed):
        if self.down:
            raise CloudError("Glance does not answer")
        if self.owners.get(server) == "service":
            self.owners[server] = project_id
            if not needed:
                del self.owners[server]

    def delete_as(self, project, server):
        if project in ("service", self.owners.get(server)):
            self.owners.pop(server, None)


class ToyServers:
    def __init__(self, cloud):
        self.glance, self.has_password = ToyGlance(), True
        self.settle_snapshot = self.glance.settle
        self.cloud, self.all, self.trusts = cloud, {}, set()
        self.quota, self.consoles, self.sizes = {}, {}, {}
        self.lose_answers, self.delay_s, self.late = 0, 0, []
        # Hosts with stock nova-compute, and the HTTP status (None for no answer) of each failing console.
        self.stock_hosts, self.console_errors, self.console_reads, self.stopped = set(), {}, [], set()

    def live(self, job=None):
        return [s for s in self.all.values() if s.status != "DELETED" and job in (None, s.job)]

    def own_user(self):
        return "controller"

    def can_use_trusts(self):
        return self.has_password

    def as_user(self, trust_id):
        with self.cloud._api():
            if trust_id not in self.trusts:
                raise Refused("its trust has expired or been removed")
            return trust_id.partition("/")[0]

    def create(self, project, body):
        with self.cloud._api():
            if sum(s.project_id == project for s in self.live()) >= self.quota.get(project, 1e9):
                raise Refused("Quota exceeded for instances", over_quota=True)
            if self.lose_answers:
                self.lose_answers -= 1
                self.late.append((self.cloud.now_s + self.delay_s, project, body))
                raise CloudError("timed out")
            return self.build(project, body)

    def build(self, project, body):
        asked, cloud = body["server"], self.cloud
        vcpus, zone = asked["flavorRef"], asked.get("availability_zone")
        fits = (m for m in cloud.machines.values() if cloud.serves(m) and zone in (None, cloud.zone(m.name)))
        machine = next((m for m in fits if sum(m.servers) + vcpus <= SIZE["VCPU"]), None)
        words = asked["description"].replace(",", "").split()
        server = JobServer(
            str(uuid.uuid4()), "ERROR", project, words[2], words[4], fault="No valid host was found."
        )
        if machine:
            machine.servers.append(vcpus)
            server = server._replace(
                status="ACTIVE", host=machine.name, zone=cloud.zone(machine.name), fault=""
            )
        self.all[server.id], self.sizes[server.id] = server, vcpus
        return server.id

    def change(self, server, **fields):
        old = self.all[server]
        if fields.get("status") in ("DELETED", "SHELVED_OFFLOADED") and old.host:
            self.cloud.machines[old.host].servers.remove(self.sizes[server])
            fields |= {"host": None, "metadata": {}}
        if fields.get("status") == "SHUTOFF":
            self.stopped.add(server)
        self.all[server] = old._replace(**fields)

    def tagged(self):
        with self.cloud._api():
            return self.live()

    def changed(self, project, since_s):
        with self.cloud._api():
            return [server for server in self.all.values() if server.project_id == project]

    def get(self, server):
        with self.cloud._api():
            return self.all[server]

    def console(self, server, lines=CONSOLE_LINES):
        """As Nova's libvirt driver with its default settings, and Nova's API."""
        with self.cloud._api():
            self.console_reads.append(server)
            found, text = self.all[server], self.consoles.get(server, "")[-MAX_CONSOLE_BYTES:]
            if server in self.console_errors:
                raise ConsoleError(self.console_errors[server])
            if not found.host:
                raise ConsoleError(404 if found.status == "DELETED" else 409)
            if found.status in ("SHUTOFF", "SHELVED"):
                if found.host in self.stock_hosts:
                    raise ConsoleError(404)
                text = CUT_NOTICE + text if len(text) == MAX_CONSOLE_BYTES else text
            return re.sub("[\x00-\x08\x0b-\x1f]", "", "\n".join(text.split("\n")[-(lines or 0) :]))

    def had_stopped(self, server):
        with self.cloud._api():
            return server in self.stopped

    def stop(self, server):
        with self.cloud._api():
            self.change(server, status="SHUTOFF")

    def delete(self, server):
        with self.cloud._api():
            self.change(server, status="DELETED")

    def shelve(self, server):
        with self.cloud._api():
            self.change(server, status="SHELVED")
            self.glance.owners[server] = "service"
            return ""

    def offload(self, server):
        with self.cloud._api():
            self.change(server, status="SHELVED_OFFLOADED")

    def remove_trust(self, trust_id):
        with self.cloud._api():
            self.trusts.discard(trust_id)


class JobCloud(ToyCloud):
    """Hosts of 32 CPUs. With `sites`, h0 and h1 are in the zone east and the others in west."""

    def __init__(self, sites=(), count=4, job_options=(), **settings):
        self.links = [SiteLink(zone, zone, 1e12) for zone in sites]
        self.servers, self._numbers, self._job_options = (
            ToyServers(self),
            itertools.count(),
            dict(job_options),
        )
        super().__init__(count, **{"evacuation_reserve": False, "max_wakes_per_hour": 99} | settings)
        for name in self.machines:
            hosts.save_record(self.database, HostRecord(name, wake_s=120.0), leader=None)
        for zone in sites:
            self.direct(zone)

    def zone(self, host):
        return "nova" if not self.links else "east" if host < "h2" else "west"

    def direct(self, zone, solar_w=0.0, tariff=1.0, **fields):
        supply = Supply(solar_w, 300.0, tariff, "g/kWh")
        [link] = (link for link in self.links if link.zone == zone)
        link.set_targets(self.now_s, SiteTargets(zone, **{"supply": supply} | fields))

    def new_controller(self):
        db_settings.save_setting(self.database, db_settings.LEADER, token := str(next(self._numbers)))
        store, clock = LeaderStore(self.database, token), lambda: self.now_s
        peers = (self, self.bmcs, self.conf, self.failed_builds, InlineSteps(), clock)
        return Cycle("toy", store, *peers, self._run_hooks, self.links, self.rounds(store, clock))

    def rounds(self, store, clock):
        options.register(self.conf, options.jobs)
        for name, value in self._job_options.items():
            self.conf.set_override(name, value, "green_jobs")
        self._policies = getattr(self, "_policies", None) or open_policies(self.conf.green_jobs, 3600)
        return [JobTask(store, self.servers, self.links, self._policies, self.conf, clock)]

    def submit(self, within_s=0, vcpus=4, project="a", tasks=None, count=1, **fields):
        """The ids of its jobs, by name. `tasks` gives each name its parents."""
        key, now_s = str(uuid.uuid4()), self.now_s
        self.servers.trusts.add(trust := f"{project}/{key}")
        request = {"server": {"flavorRef": vcpus}}
        submission = Submission(
            key, project, "u", "w", bool(tasks), now_s, now_s + within_s + DAY_S, trust, [request]
        )
        usual = Job(
            "", key, project, "", "", now_s + within_s, now_s, f"c{vcpus}", vcpus, 1024 * vcpus, 0, **fields
        )
        made = [
            replace(
                usual,
                id=str(uuid.uuid4()),
                name=name,
                is_task=bool(tasks),
                parents=dict.fromkeys(parents, 0.0),
                state=JobState.BLOCKED if parents else JobState.WAITING,
            )
            for name, parents in (tasks or dict.fromkeys(map(str, range(count)), "")).items()
        ]
        jobs.add_submission(self.database, submission, made)
        return {job.name: job.id for job in made} if tasks else [job.id for job in made]

    def job(self, job_id):
        return jobs.load_job(self.database, id=job_id)

    def states(self, ids):
        return [self.job(job_id).state for job_id in ids]

    def write(self, job_id, console):
        self.servers.consoles[self.job(job_id).server_id] = console

    def finish(self, job_id, console="", **fields):
        server = self.job(job_id).server_id
        self.servers.consoles[server] = console
        self.servers.change(server, **{"status": "SHUTOFF"} | fields)

    def _service(self, m):
        return replace(super()._service(m), zone=self.zone(m.name))

    def _tick(self):
        super()._tick()
        for call in [call for call in self.servers.late if call[0] <= self.now_s]:
            self.servers.late.remove(call)
            self.servers.build(*call[1:])
