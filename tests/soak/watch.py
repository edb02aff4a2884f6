"""Follows every server, and compares Nova with Placement and the hypervisors."""

import time
from datetime import UTC, datetime

from nova_green.controller.cloud.objects import DISABLED_TRAIT
from nova_green.core.jobs.records import JOB_METADATA_KEY
from nova_green.core.records import DISABLED_PREFIX
from tests.cloud.harness.clients import host_of
from tests.cloud.harness.openstack import CELLS
from tests.soak import rules
from tests.soak.cloud import MAX_HOLD_S, UNMANAGED
from tests.soak.records import Server, Work

STUCK_S = MAX_HOLD_S + 60
# Work that never ends is explained only by a fault that came early in it.
EARLY_S = 90
ASK_AGAIN_S = 90
MOVES = """SELECT uuid, instance_uuid, source_compute, dest_compute, status, created_at, updated_at
    FROM migrations"""
FAILED_BUILDS = """SELECT uuid, instances.created_at, faults.created_at, message,
    uuid IN (SELECT instance_uuid FROM instance_metadata WHERE `key` = %s)
    FROM instances JOIN instance_faults faults ON instance_uuid = uuid WHERE launched_at IS NULL"""
AGE = "UPDATE instances SET created_at = created_at - INTERVAL 30 DAY WHERE uuid = %s"


def seconds(moment):
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return moment.replace(tzinfo=UTC).timestamp()


class Watch:
    def __init__(self, cloud, tally):
        self._cloud, self._tally = cloud, tally
        self.servers, self.move_statuses, self.lasting = {}, {}, rules.Lasting()
        self._asked_s = {}

    @property
    def listed(self):
        return [server for server in self.servers.values() if server.is_listed]

    def add(self, server_id, vcpus, created_s, is_job=False):
        new = Server(server_id, vcpus, Work("boot", created_s), is_job, busy_since_s=created_s)
        return self.servers.setdefault(server_id, new)

    def end(self, server, kind="delete"):
        """Delete a server, or stop it. `look` asks again if it stays."""
        hosts = {server.host} - {None}
        server.ending = server.ending or Work(kind, time.time(), hosts=hosts)
        self._asked_s[server.id] = time.time()
        with self._tally.trying(f"{kind} a server"):
            # If the broker has lost a delete, Nova ignores every further one until the task state is reset.
            if server.is_judged and kind == "delete":
                self._cloud.admin.nova.servers.reset_state(server.id)
            getattr(self._cloud.admin.nova.servers, kind)(server.id)
            self._tally.count(f"requests: {kind}")

    def look(self):
        found = {one.id: one for one in self._cloud.admin.servers()}
        now_s = time.time()
        for one in found.values():
            self.add(one.id, one.flavor["vcpus"], seconds(one.created), JOB_METADATA_KEY in one.metadata)
        self._read_moves()
        for server in self.servers.values():
            server.is_listed = server.id in found
            if server.is_listed:
                self._follow(server, found[server.id], now_s)
            elif server.ending or server.is_job:
                for work in filter(None, (server.boot, server.ending)):
                    work.end_s = min(work.end_s, now_s)
        self._tally.count("looks at the servers")

    def audit(self):
        """Call it just after `look`."""
        cloud, tally, get = self._cloud, self._tally, self._cloud.admin.placement.get
        allocations = {}
        for provider in get("/resource_providers").json()["resource_providers"]:
            held = get(f"/resource_providers/{provider['uuid']}/allocations").json()["allocations"]
            allocations |= {(one, provider["name"]): held[one]["resources"].get("VCPU", 0) for one in held}
        guests = {name: host.guests for name, host in cloud.hosts.items()}
        capacity = {name: host.model.vcpus for name, host in cloud.hosts.items()}
        found = rules.mismatches(self.servers, guests, allocations, capacity)
        for one in self.lasting.update(found, time.time()):
            tally.judge(one.what, rules.class_mismatch(one, self.servers, tally.faults), one)
            # As an operator would, or the host could never sleep again.
            if one.what == "leaked allocation":
                with tally.trying("delete an allocation"):
                    cloud.admin.placement.delete(f"/allocations/{one.consumer}")
            if (server := self.servers.get(one.server)) and server.is_listed:
                self.end(server)
        if (cloud.admin.compute_services()[UNMANAGED].disabled_reason or "").startswith(DISABLED_PREFIX):
            tally.fail(f"{UNMANAGED} is not managed, but was disabled")
        tally.count("audits of Placement and the hypervisors")

    def out_of_service(self):
        path = f"/resource_providers?required=!{DISABLED_TRAIT}"
        offered = {one["name"] for one in self._cloud.admin.placement.get(path).json()["resource_providers"]}
        services = self._cloud.admin.compute_services()
        works = {name for name, one in services.items() if (one.state, one.status) == ("up", "enabled")}
        return [
            name for name, host in self._cloud.hosts.items() if not host.is_on or name not in works & offered
        ]

    def judge_unseen_errors(self):
        """The controller deletes a job's failed server, perhaps between two looks."""
        for cell in ("cell0", *CELLS):
            for row in self._cloud.databases.query(cell, FAILED_BUILDS, JOB_METADATA_KEY):
                server_id, created, failed, message, is_job = row
                self._judge_error(self.add(server_id, 0, seconds(created), is_job), message, seconds(failed))

    def _read_moves(self):
        """From Nova's database, since its API leaves out the moves of deleted servers."""
        for cell in CELLS:
            for move, owner, source, target, status, start, end in self._cloud.databases.query(cell, MOVES):
                self.move_statuses[move] = status
                if UNMANAGED in (source, target):
                    self._tally.fail(f"{UNMANAGED} is not managed, but took part in the move {move}")
                if owner in self.servers:
                    # Nova cuts its times to seconds, and is not done when it last writes the record.
                    end_s = seconds(end or start) + 10
                    self.servers[owner].moves[move] = Work("move", seconds(start), end_s, {source, target})

    def _follow(self, server, found, now_s):
        server.status, server.host = found.status, host_of(found)
        is_busy = found.status != "ACTIVE" or getattr(found, "OS-EXT-STS:task_state", None)
        server.busy_since_s = (server.busy_since_s or now_s) if is_busy else None
        if not server.has_run:
            server.boot.hosts |= {server.host} - {None}
            if found.status == "ACTIVE":
                self._note_first_run(server, now_s)
        if found.status == "ERROR":
            fault = getattr(found, "fault", {})
            self._judge_error(server, fault.get("message", ""), seconds(fault.get("created", found.updated)))
        elif server.ending:
            if now_s - server.ending.start_s > STUCK_S:
                self._judge_stuck(server, server.ending)
        elif is_busy and now_s - server.busy_since_s > STUCK_S:
            self._judge_stuck(server, server.works[-1])
        if now_s - self._asked_s.get(server.id, 0) > ASK_AGAIN_S:
            if server.is_judged or (server.ending and server.ending.kind == "delete"):
                self.end(server)
            # Nova refuses to stop a server that has begun to move. Once stopped, the controller deletes it.
            elif server.ending and not is_busy:
                self.end(server, "stop")

    def _note_first_run(self, server, now_s):
        server.has_run, server.boot.end_s = True, now_s
        self._tally.count("servers that ran: " + ("of jobs" if server.is_job else "booted"))
        # Consolidation leaves young servers to end by themselves.
        for cell in CELLS:
            self._cloud.databases.query(cell, AGE, server.id)

    def _judge_error(self, server, message, failed_s):
        if not server.is_judged:
            server.is_judged, work = True, server.works[-1]
            work.end_s = min(work.end_s, failed_s + 1)
            # What met its earlier work does not explain an error that comes long after.
            if failed_s - work.end_s > STUCK_S:
                work = Work("run", failed_s, failed_s + 1, {server.host})
            verdict = rules.class_error(message, work, self._tally.faults, server.is_job)
            self._judge("servers in ERROR", server, verdict, message)

    def _judge_stuck(self, server, work):
        if not server.is_judged:
            server.is_judged, work.end_s = True, min(work.end_s, work.start_s + EARLY_S)
            self._judge("servers stuck", server, rules.blame([work], self._tally.faults), server.status)

    def _judge(self, what, server, verdict, message):
        # A held request waits longer than any of stock Nova's, so a fault is likelier to meet it.
        was_held = f"'{server.id}'] needs hosts that sleep" in self._cloud.services["scheduler"].log()
        if was_held and not server.has_run:
            verdict = verdict._replace(cause=f"{verdict.cause} (it needed a sleeping host)")
        self._tally.judge(what, verdict, f"{server.id} on {server.host}: {message}")
