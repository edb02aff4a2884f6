"""The controller's cycle and site loop in the test's process, on the real cloud but by a clock of the test's.

The clock stands still while the cloud carries out what a cycle began, so a day takes minutes and has no race.
"""

import functools
import time
from dataclasses import replace

from oslo_config import cfg

from nova_green import conf as options
from nova_green import stats
from nova_green.controller.cloud.gateway import open_gateway
from nova_green.controller.cloud.job_servers import JobServerClient
from nova_green.controller.cloud.notifications import FailedBuilds
from nova_green.controller.cycle import Cycle
from nova_green.controller.jobs.task import JobTask, open_policies
from nova_green.controller.site.loop import SiteLoop
from nova_green.controller.sleep.hooks import run_hooks
from nova_green.controller.state.store import LeaderStore
from nova_green.core.jobs.records import JobState
from nova_green.core.records import Phase
from nova_green.core.units import DAY_S
from nova_green.db import jobs, settings
from nova_green.drivers.power.inventory import load_inventory
from tests.cloud.harness.clients import host_of

TOKEN = "lockstep"


class StillStore(LeaderStore):
    pinned_curves = None

    def refresh(self, *arguments):
        """The meters' noise would change the curves with each fit, and the measured loads lag by seconds."""
        super().refresh(*arguments)
        self.curves = self.pinned_curves
        self.reports = {host: replace(report, load=None) for host, report in self.reports.items()}

    def fresh_report(self, host):
        """The samplers' reports are dated by the machine's clock."""
        report = super().fresh_report(host)
        return report and replace(report, time_s=self.clock())


class OrderedSteps:
    """In place of threads. A host is disabled sooner than a job starts. Enabling and deleting take longer."""

    def __init__(self, store):
        self._store, self._steps = store, {}

    def busy(self):
        return set()

    def start(self, name, step, *arguments):
        self._steps[name] = functools.partial(step, *arguments)

    def run(self):
        steps, self._steps = self._steps, {}
        first = [host for host, record in self._store.records.items() if record.phase == Phase.DISABLING]
        for name in sorted(steps, key=lambda name: (name not in first, name != JobTask.name)):
            steps[name]()
        if self._steps:
            self.run()


class Lockstep:
    def __init__(self, cloud, rig, site, policy, curves, config):
        """`site` is a `SiteConfig`, and `config` has whole sections. The time begins at a midnight in UTC."""
        self.cloud, self.rig = cloud, rig
        # In the past, so that no trust expires and no report is too old.
        self.start_s = self.now_s = (time.time() // DAY_S - 2) * DAY_S
        conf = cfg.ConfigOpts()
        options.register(conf, options.activation, options.consolidation, options.jobs)
        path = cloud.site.write_config("lockstep", cloud.controller_config(), config)
        conf([], default_config_files=[str(path)], default_config_dirs=[])
        settings.save_setting(rig.database, settings.LEADER, TOKEN)
        store, gateway = StillStore(rig.database, TOKEN), self._patient(open_gateway(conf))
        store.pinned_curves, cycle_s = curves, conf.green_activation.interval_s
        self.loop = SiteLoop(site, rig.database, TOKEN, lambda: policy, cycle_s, self.clock)
        links, self._bmcs = [self.loop.link], load_inventory(cloud.inventory)
        self._steps = OrderedSteps(store)
        servers = self._in_order(JobServerClient(gateway))
        policies = open_policies(conf.green_jobs, cycle_s)
        task = JobTask(store, servers, links, policies, conf, self.clock)
        peers = gateway, self._bmcs, conf, FailedBuilds(lambda: None), self._steps, self.clock, run_hooks
        self.cycle = Cycle(TOKEN, store, *peers, links, [task])

    def clock(self):
        return self.now_s

    def close(self):
        for bmc in self._bmcs.values():
            bmc.close()
        self.rig.start()  # which hands the hosts back

    def check_site(self):
        for signal in (*self.loop.signals.values(), *self.loop.forecasts.values()):
            signal.poll()
        self.loop.check()

    def submit(self, name, cores, arrival_s, deadline_s):
        """Through the API, which dates the job by the machine's clock. The times are from the start."""
        body = {
            "name": name,
            "flavor": f"c{cores}",
            "image": "blank",
            "networks": "none",
            "start_within_s": DAY_S,
        }
        body["sites"] = [self.loop.link.zone]
        made = self.cloud.member.session.post(f"{self.cloud.api_url}/v1/jobs", json=body).json()["job"]
        times = {"ready_s": self.start_s + arrival_s, "deadline_s": self.start_s + deadline_s}
        job = replace(jobs.load_job(self.rig.database, id=made["id"]), **times)
        jobs.save_job(self.rig.database, job, self.now_s, TOKEN)

    def stop_job(self, name):
        [job] = (job for job in jobs.active_jobs(self.rig.database) if job.name == name)
        self.cloud.member.nova.servers.stop(job.server_id)
        self.cloud.member.wait(self.cloud.member.nova.servers.get(job.server_id), "SHUTOFF")

    def run_cycle(self):
        """Returns the host of each job that it started."""
        self.cycle.run()
        self._steps.run()
        started, admin = {}, self.cloud.admin
        for job in jobs.active_jobs(self.rig.database):
            if job.state == JobState.STARTING:
                started[job.name] = host_of(admin.wait(admin.nova.servers.get(job.server_id)))
            elif job.state == JobState.ENDING:
                self.rig.wait(lambda job=job: self._is_gone(job), f"the server of {job.name} to go")
        for name, record in self.cycle.store.records.items():
            self.rig.wait(
                lambda name=name, phase=record.phase: self._has_followed(name, phase), f"{name} to follow"
            )
        return started

    def _is_gone(self, job):
        allocations = self.cloud.admin.placement.get(f"/allocations/{job.server_id}").json()["allocations"]
        return not allocations and job.server_id not in [server.id for server in self.cloud.member.servers()]

    def _has_followed(self, name, phase):
        if phase == Phase.DISABLING:
            return self.cycle.store.fresh_report(name).guests == 0
        if phase == Phase.STOPPING:
            return not self.cloud.hosts[name].is_on and self.rig.service(name).state == "down"
        if phase == Phase.WAKING:
            host = self.cloud.hosts[name]
            is_up = host.service.is_ready() and self.rig.service(name).state == "up"
            return is_up and stats.read_curve(self.cloud.host_stats(host))
        return True

    def _in_order(self, servers):
        """Two builds at once could be placed in either order."""
        create, delete, admin = servers.create, servers.delete, self.cloud.admin
        servers.create = lambda user, body: admin.wait(admin.nova.servers.get(create(user, body))).id
        servers.delete = lambda server: self._steps.start(server, delete, server)
        return servers

    def _patient(self, gateway):
        """It waits for each host to take a change, which takes a moment of a cycle of minutes."""
        observe = gateway.observe

        def waiting(change, in_service):
            def changed(service):
                change(service)
                uuid = observe().providers[service.host].uuid
                self.rig.wait(
                    lambda: gateway.is_offered(uuid) == in_service, f"Placement to follow {service.host}"
                )

            return changed

        def settled():
            """On a busy machine, a running host can miss its heartbeats."""
            snapshot = observe()
            is_true = all(snapshot.services[name].up == host.is_on for name, host in self.cloud.hosts.items())
            return is_true and replace(snapshot, time_s=self.now_s)

        gateway.observe = lambda: self.rig.wait(settled, "Nova to show which hosts run")
        gateway.disable, gateway.enable = waiting(gateway.disable, False), waiting(gateway.enable, True)
        return gateway
