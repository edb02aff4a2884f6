"""The checks after the last fault."""

import contextlib
import json
import re
import shutil
import sqlite3
import time
from collections import Counter

from tests.cloud.harness.processes import ROOT
from tests.soak import rules
from tests.soak.cloud import CONTROLLERS, DATABASE, DISK, PATIENCE_S, UNMANAGED
from tests.soak.records import say
from tests.support.tracebacks import passes_through_our_code, tracebacks_in

LOG_COUNTS = {
    "holds: begun": r"Hold \w+: the ",
    "holds: served": r"has ended as served",
    "log lines: a controller took the lead": r"This controller now leads",
    "log lines: the database's disk is full": r"database or disk is full",
    "log lines: no space left for a file": r"No space left on device",
}


def check_power(cloud, tally):
    for name, host in cloud.hosts.items():
        for failure in rules.power_failures(name, host.power_log(), name != UNMANAGED, tally.faults):
            tally.fail(failure)
    actions = Counter(record["action"] for host in cloud.hosts.values() for record in host.power_log())
    for action, what in (("soft", "soft shutdowns"), ("on", "power-ons"), ("off", "hard power-offs")):
        tally.counts[f"BMCs: {what}"] = actions[action]


def check_cloud(cloud, tally, watch):
    def wait(what, is_done):
        say(f"waiting for {what}")
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            with tally.trying(f"check for {what}"):
                if is_done():
                    return
            time.sleep(5)
        tally.fail(f"waited {PATIENCE_S} s in vain for {what}")

    def is_consistent():
        watch.look()
        watch.audit()
        return not watch.lasting.pending and all(server.is_settled for server in watch.listed)

    def is_empty():
        for server in watch.listed:
            if server.is_settled:
                watch.end(server)
        return is_consistent() and not watch.listed

    # Before maintenance, during which the controller does not end jobs.
    wait("every server to settle, and for Nova, Placement and the hypervisors to agree", is_consistent)
    wait("maintenance to be on", lambda: cloud.call(cloud.admin, "PUT", "maintenance", on=True)["on"])
    wait("every host to be in service", lambda: not watch.out_of_service())
    wait("the last servers to be deleted, and to leave no guest and no allocation", is_empty)
    with tally.checking("look for unseen servers in ERROR"):
        watch.judge_unseen_errors()
    for status in watch.move_statuses.values():
        tally.count(f"live migrations: {status}")
    with tally.trying("list the jobs"):
        for job in cloud.call(cloud.member, "GET", "jobs")["jobs"]:
            tally.count(f"jobs, by our API: {job['state']}")


def check_logs(cloud, tally):
    for name in (*CONTROLLERS, "green-api", "scheduler", *cloud.hosts):
        log = cloud.services[name].log()
        if cloud.site.password in log:
            tally.fail(f"the log of {name} has the password")
        for what, pattern in LOG_COUNTS.items():
            tally.count(what, len(re.findall(pattern, log)))
        for text in filter(passes_through_our_code, tracebacks_in(log)):
            # Without the time and the process, so that a repeated one is told once.
            error = re.sub(r"^\S+ \S+ \d+ ", "", text.strip().splitlines()[-1])
            tally.judge("tracebacks", rules.class_traceback(text, tally.faults), f"{name}: {error:.200}")


def check_disk(cloud, tally):
    with contextlib.closing(sqlite3.connect(DATABASE, timeout=60)) as connection:
        if (result := connection.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
            tally.fail(f"our database is damaged: {result}")
    for path in DISK.glob("*/green-curve-*.json"):
        json.loads(path.read_text())
        tally.count("cached curves that are whole")


def keep_logs(cloud):
    kept = ROOT / ".cloud" / cloud.site.state.name
    shutil.copytree(cloud.site.state / "log", kept, dirs_exist_ok=True)
    for name, host in cloud.hosts.items():
        shutil.copy(host.directory / "power.log", kept / f"power-{name}.log")
    shutil.copy(DATABASE, kept)
    say(f"the logs and our database are in {kept}")
