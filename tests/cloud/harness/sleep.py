"""A controller that acts within seconds, and ways to stop a host at a chosen step of its sleep."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

from nova_green.controller.cloud.objects import DISABLED_TRAIT
from nova_green.core.records import DISABLED_REASON, HostRecord, Phase
from nova_green.db import actions as db_actions
from nova_green.db import hosts, settings
from nova_green.db.database import Database
from nova_green.db.models import ACTIONS, HOSTS, JOBS, MOVES, POOL_MEMBERS, POOLS, SETTINGS, SUBMISSIONS
from tests.cloud.harness.cloud import GREEN_DATABASE
from tests.cloud.harness.processes import wait_until

HOOK = Path(__file__).parent / "programs/hook.sh"
# Each cell's most efficient host can take every flavor but c128, so these three are not needed.
SPARE = ("r740", "r820", "hpc-node")
QUICK = {
    "mode": "act",
    "interval_s": 1,
    "warm_up_s": 0,
    "min_empty_s": 0,
    "settle_s": 1,
    "retry_s": 2,
    # So a host sleeps once in a test, and only an emergency or maintenance wakes it.
    "min_on_s": 3600,
    "min_off_s": 3600,
    "evacuation_reserve": False,
    "breaker_failures": 100,
    "sensor_interval_s": 0,
}


class SleepRig:
    """It begins with no controller running, and with every host on record as proven to wake."""

    def __init__(self, cloud, timeout_s=45):
        self.cloud, self.nova, self._timeout_s = cloud, cloud.admin.nova, timeout_s
        self.database = Database(cloud.databases.url(GREEN_DATABASE))
        self._hooks = cloud.site.state / "hooks"
        self._hooks.mkdir()
        self._flavors = []
        self._forget()
        for name in cloud.hosts:
            self.seed(name, wake_s=10.0)

    def close(self):
        for controller in self.cloud.controllers.values():
            controller.kill()
        shutil.rmtree(self._hooks)
        self._forget()
        self.database.close()
        # Their jobs have just been forgotten, so no controller would remove them.
        keystone = self.cloud.admin.keystone
        for trust in keystone.get("/OS-TRUST/trusts").json()["trusts"]:
            keystone.delete(f"/OS-TRUST/trusts/{trust['id']}", raise_exc=False)
        for flavor in self._flavors:
            flavor.delete()

    def start(self, name="controller", consolidation=None, more=None, **options):
        """`options` are those of [green_activation], and `more` has whole sections."""
        commands = {
            "before_sleep_command": f"sh {HOOK} {self._hooks} before",
            "after_wake_command": f"sh {HOOK} {self._hooks} after",
        }
        config = {"green_activation": QUICK | commands | options, "green_consolidation": consolidation or {}}
        return self.cloud.start_controller(config | (more or {}), name)

    def seed(self, name, **fields):
        hosts.save_record(self.database, replace(self.record(name), **fields), leader=None)

    def seed_asleep(self, *names):
        """Leave managed hosts as a finished sleep would."""
        self.cloud.admin.manage(*names)
        for name in names:
            self.nova.services.disable_log_reason(self.service(name).id, DISABLED_REASON)
            self.cloud.hosts[name].service.kill()
        for name in names:
            self.seed(name, phase=Phase.ASLEEP, since_s=time.time(), prepared=True)
            self.wait(lambda name=name: self.service(name).state == "down", f"{name} to be down")

    def set_maintenance(self):
        settings.save_setting(
            self.database, settings.MAINTENANCE, {"on": True, "reason": "", "time_s": time.time()}
        )

    def add_flavor(self, name, vcpus):
        self._flavors.append(flavor := self.nova.flavors.create(name, 1024, vcpus, 1))
        return flavor

    def fail_build(self, vcpus):
        """Ask for a server that no awake host can take, and return it once Nova has refused it."""
        # A controller that saw the flavor would wake a host for it, without hearing of the build.
        with self.cloud.services["controller"].frozen():
            flavor = self.nova.flavors.create(f"wide{vcpus}", 1024, vcpus, 1)
            try:
                server = self.cloud.member.create(flavor=flavor.id)
            finally:
                flavor.delete()
        server = self.cloud.member.wait(server, "ERROR")
        assert "No valid host" in server.fault["message"]
        return server

    # The operator's commands. `which` is "before" or "after".

    def hook(self, which, behaviour, *names):
        """Make the command "stall", "fail" or "pass" for these hosts, even if it is running."""
        for name in names:
            (self._hooks / f"{name}.{which}.{behaviour}").touch()
            for other in {"stall", "fail"} - {behaviour}:
                (self._hooks / f"{name}.{which}.{other}").unlink(missing_ok=True)

    def hook_runs(self, name):
        path = self._hooks / f"{name}.runs"
        return path.read_text().split() if path.exists() else []

    def wait_hook(self, which, *names, runs=1):
        for name in names:
            self.wait(
                lambda name=name: self.hook_runs(name).count(which) >= runs, f"{name}'s {which} command"
            )

    # Observing.

    def record(self, name):
        return hosts.load_records(self.database).get(name) or HostRecord(name)

    def actions(self, name):
        return db_actions.actions_of(self.database, name, 1000)[::-1]

    def events(self, name):
        return [action.action for action in self.actions(name)]

    def reasons(self, name, event):
        return [action.reason for action in self.actions(name) if action.action == event]

    def request_events(self, server):
        """The actions that name the server."""
        found = db_actions.action_page(self.database, None, None, 1000, server.id)
        return [action.action for action in reversed(found.values())]

    def switched(self, name):
        """What the host's BMC was told to do."""
        return [record["action"] for record in self.cloud.hosts[name].power_log()]

    def in_maintenance(self):
        return (settings.load_setting(self.database, settings.MAINTENANCE) or {}).get("on")

    def status(self):
        return settings.load_setting(self.database, settings.STATUS) or {}

    def service(self, name):
        return self.cloud.admin.compute_services()[name]

    def in_service(self, name):
        """By the word of Nova and Placement, not ours."""
        service = self.service(name)
        if (service.state, service.status) != ("up", "enabled"):
            return False
        query = f"/resource_providers?name={name}&required=!{DISABLED_TRAIT}"
        return bool(self.cloud.admin.placement.get(query).json()["resource_providers"])

    def wait(self, check, what, hurry=True, timeout_s=None):
        """With `hurry`, Nova notices at once that a host is off."""

        def poll():
            for host in self.cloud.hosts.values():
                if hurry and not host.is_on:
                    self.cloud.expire_heartbeat(host)
            return check()

        return wait_until(poll, what, timeout_s or self._timeout_s, interval_s=0.25)

    def wait_event(self, event, *names, hurry=True):
        for name in names:
            self.wait(lambda name=name: event in self.events(name), f"{event} of {name}", hurry)

    def wait_request(self, event, server):
        self.wait(lambda: event in self.request_events(server), f"{event} of {server.id}")

    def wait_phase(self, phase, *names, hurry=True):
        for name in names:
            self.wait(lambda name=name: self.record(name).phase == phase, f"{name} to be {phase}", hurry)

    def wait_back(self, *names):
        """Until each has returned from a sleep, or from one that was called off."""
        self.wait_event("awake", *names)
        for name in names:
            self.wait(lambda name=name: self.in_service(name), f"{name} to be in service")

    def wait_cycles(self, count):
        seen = {self.status().get("time_s")}
        self.wait(lambda: seen.add(self.status().get("time_s")) or len(seen) > count, f"{count} cycles")

    def check_and_wake_all(self):
        assert not {name: cut for name, host in self.cloud.hosts.items() if (cut := host.guests_cut_off())}
        assert not [name for name in self.cloud.hosts if "off" in self.switched(name)], "a hard power-off"
        self.set_maintenance()
        for name in self.cloud.hosts:
            self.hook("before", "pass", name)
            self.hook("after", "pass", name)
        for name in self.cloud.hosts:
            self.wait_phase(Phase.AWAKE, name)
            self.wait(lambda name=name: self.in_service(name), f"{name}, which is stranded")
            assert self.hook_runs(name)[-1:] != ["before"], f"{name} is still prepared for sleep"

    def _forget(self):
        with self.database.transaction() as connection:
            for table in (POOLS, POOL_MEMBERS, HOSTS, ACTIONS, MOVES, SETTINGS, JOBS, SUBMISSIONS):
                connection.execute(table.delete())
