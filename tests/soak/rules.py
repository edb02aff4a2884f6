"""The checks, as functions of what Nova, Placement, the hypervisors and the BMCs show."""

import re
import time
from collections import Counter
from typing import NamedTuple

from nova_green.rpc import REFUSAL_MARK
from tests.soak.records import Part, Verdict, Work

NOVA_PARTS = (Part.SCHEDULER, Part.COMPUTE, Part.BROKER)
# After a broker is back, its clients must still connect again, and wait in vain for the replies that it lost.
AFTERMATH_S = {Part.BROKER: 90, Part.CONTROLLER: 30, Part.SCHEDULER: 10, Part.COMPUTE: 10}
# Nova cannot change a service on a condition, so a step that is under way cannot know of an operator.
STEP_UNDER_WAY_S = 20
LASTING_S, LASTING_LOOKS = 120, 4
MESSAGING_ERROR = re.compile(r"oslo_messaging\.|amqp\.|kombu\.|Connection\w*Error")


def struck(work, faults, *parts):
    """The first fault in one of these parts that met the work, or None."""
    for fault in faults:
        if fault.part in parts:
            meets = fault.start_s <= work.end_s and work.start_s <= fault.end_s + AFTERMATH_S[fault.part]
            if meets and (fault.host is None or not work.hosts or fault.host in work.hosts):
                return fault
    return None


def blame(works, faults):
    """Whether a fault in one of Nova's own parts explains that some of this work went wrong."""
    for work in works:
        parts = NOVA_PARTS if work.kind in ("boot", "move") else (Part.COMPUTE, Part.BROKER)
        if fault := struck(work, faults, *parts):
            return Verdict(f"Nova's {fault.part} failed under its {work.kind}", False)
    return Verdict("no fault in Nova explains it", True)


def class_error(message, work, faults, is_job=False):
    """Why a server is in ERROR. `message` is that of Nova's fault, and `work` is the server's latest."""
    if REFUSAL_MARK in message:
        if "requests are waiting already" in message:
            return Verdict("refused past the caps, as documented", False)
        fault = struck(work, faults, Part.CONTROLLER, Part.BROKER)
        if fault and "cannot be woken now" in message and "could serve" in message:
            return Verdict(f"refused while the {fault.part} was away, as documented", False)
        return Verdict("refused by nova-green", True)
    if "No valid host" in message:
        # The load leaves room for the loss of any one host, but without the broker they all look down.
        if struck(work, faults, Part.BROKER):
            return Verdict("Nova had no host while its broker failed", False)
        if is_job:
            return Verdict("no host for a job, which waits again, as documented", False)
        return Verdict("refused although the cloud had room", True)
    return blame([work], faults)


def power_failures(host, log, is_managed, faults):
    """What is wrong in the log of a host's BMC."""
    was_shut_down = False
    for record in log:
        action, guests, time_s = record["action"], record["guests"], record["time_s"]
        when = f"{action!r} at {time.strftime('%H:%M:%S', time.localtime(time_s))}"
        if action == "off":
            yield f"{host} was switched off hard: {when}"
        if guests and (action != "on" or (was_shut_down and not record["was_on"])):
            yield f"guests {guests} of {host} lost power: {when}"
        if not is_managed:
            yield f"{host} is not managed, but was switched: {when}"
        for fault in faults:
            is_the_operators = (fault.part, fault.host) == (Part.OPERATOR, host)
            if is_the_operators and fault.start_s + STEP_UNDER_WAY_S < time_s < fault.end_s:
                yield f"{host} was switched while the operator had it disabled: {when}"
        was_shut_down = action != "on"


class Mismatch(NamedTuple):
    what: str
    server: str | None = None
    host: str | None = None
    consumer: str | None = None


def mismatches(servers, guests, allocations, capacity):
    """Where Nova, the hypervisors and Placement differ just now.

    `guests` and `capacity` are by host, and `allocations` has the vCPUs by consumer and host.
    """
    owners = {move: server.id for server in servers.values() for move in server.moves}
    at_work = {server.id for server in servers.values() if server.is_listed and not server.is_settled}
    homes = {(server.id, server.host) for server in servers.values() if server.is_settled}
    for server in servers.values():
        # The controller deletes the server of a job that could not be built.
        if not server.is_listed and not server.ending and (server.has_run or not server.is_job):
            yield Mismatch("server lost", server.id)
    for server, host in homes:
        if server not in guests.get(host, ()):
            yield Mismatch("server not on its hypervisor", server, host)
        if allocations.get((server, host)) != servers[server].vcpus:
            yield Mismatch("server without its allocation", server, host)
    for host, found in guests.items():
        for guest in found:
            if guest not in at_work and (guest, host) not in homes:
                yield Mismatch("stray guest", guest, host)
    used = Counter()
    for (consumer, host), vcpus in allocations.items():
        used[host] += vcpus
        owner = owners.get(consumer, consumer)
        if owner not in at_work and (consumer, host) not in homes:
            yield Mismatch("leaked allocation", owner, host, consumer)
    for host, vcpus in capacity.items():
        running = sum(server.vcpus for server in servers.values() if (server.id, host) in homes)
        if max(used[host], running) > vcpus:
            yield Mismatch("overfilled host", host=host)


def class_mismatch(mismatch, servers, faults):
    # No fault that the run injects makes Nova forget a server, or overfill a host.
    server = None if mismatch.what == "server lost" else servers.get(mismatch.server)
    return blame(server.works if server else (), faults)


class Lasting:
    """The services are read one after another while they work, so only a mismatch that lasts is real."""

    def __init__(self):
        self.pending, self._told = {}, set()

    def update(self, found, now_s):
        """Those that have now lasted, each once."""
        self.pending = {one: [*self.pending.get(one, ()), now_s] for one in set(found) - self._told}
        lasted = [
            one
            for one, looks in self.pending.items()
            if len(looks) >= LASTING_LOOKS and now_s - looks[0] >= LASTING_S
        ]
        self._told.update(lasted)
        return lasted


def class_traceback(text, faults):
    """Nova's own complaint of a lost broker may pass through our managers. Nothing else is expected."""
    last = text.strip().splitlines()[-1]
    if logged := re.match(r"(\S+ \d\d:\d\d:\d\d)\S* \d+ \w+ (\S+)(.*)", last):
        time_s = time.mktime(time.strptime(logged[1], "%Y-%m-%d %H:%M:%S"))
        is_novas = not logged[2].startswith("nova_green") and MESSAGING_ERROR.search(logged[3])
        if is_novas and struck(Work("call", time_s, time_s + 1), faults, Part.BROKER, Part.COMPUTE):
            return Verdict("Nova's own, for a lost message", False)
    return Verdict("unexpected", True)
