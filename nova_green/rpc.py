"""The messages to the controller.

Any controller answers two calls on `target()`. From a compute host:

    report_samples(host: str, scope: str | None, cpus: int, samples: [[time_s, load, power_w], ...],
                   calibration: bool = False, state: `ReportState` | None = None) -> `ReportReply`

`load` is a share from 0 to 1, and `power_w` is null where the meter gave nothing. A sample sent twice is
stored once. The receiver ignores arguments it does not know, and the sender ignores such keys in the reply,
so that either side can be upgraded first. `calibration` asks for a fit at once.

Only a call with a `state` replaces the host's stored report.

A call expires in the broker with its timeout, but not once a stalled controller has prefetched it. So the
host dates its state: `clock_s` is that of the last reply, plus the time from that reply's arrival until just
before the guests were counted. This is never later than the truth, however wrong the host's own clock is.

From each worker of a scheduler:

    report_decisions(worker: `core.records.Worker`, decisions: [`core.records.Decision`, ...],
                     cells: {cell's uuid: [host, ...]} | None = None) -> {"wants_cells": true} | {}

The first two are dicts. It is a call and no cast, so that it too expires in the broker while no controller
runs. A worker sends `cells` only when a reply has asked for them, for the hosts that run no sampler.

Only the leader answers on `leader_target()`, and never waits for its database to do so. From a scheduler that
holds a request, about once a second:

    hold_request(request: `HoldRequest`) -> `HoldReply`

The leader forgets a request that it has not heard of for `HOLD_LEASE_S`. Each call says everything, so a new
leader can continue a hold. When the scheduler has placed the request, or gives it up, it casts:

    end_hold(id: str, outcome: `HoldOutcome`, reason: str)
"""

import enum
from typing import Any, NamedTuple, NotRequired, TypedDict

import oslo_messaging

from nova_green.core.usage import SampledHour

MAX_SAMPLES_PER_CALL = 1000
MAX_DECISIONS_PER_CALL = 200
MAX_USAGE_ROWS = 10_000
MAX_USAGE_HOURS = 2400
MAX_GUEST_USES = 1000
HEARTBEAT_S = 30.0  # of a scheduler's worker

MAX_HOLD_CANDIDATES = 2000
MAX_HOLD_SERVERS = 1000
HOLD_LEASE_S = 30.0
# The global request id of each migration that we ask for starts with this, so that it wakes no host.
OWN_REQUEST_PREFIX = "req-6e677265-"
# This is in the reason of every NoValidHost that our scheduler raises although a sleeping host could serve.
REFUSAL_MARK = "nova-green: "

# The controller may run without nova.conf, so the exchange cannot follow Nova's `control_exchange`.
EXCHANGE = "nova-green"
TOPIC = "nova-green-controller"
LEADER_TOPIC = "nova-green-leader"
VERSION = "1.0"


class Sample(NamedTuple):
    time_s: float
    load: float
    power_w: float | None


class UsageBatch(TypedDict):
    id: str
    rows: list[list[Any]]  # each has the fields of `core.usage.Usage`. An older sampler sends the first six
    # An older sampler sends none of the rest.
    hours: NotRequired[list[list[Any]]]  # each has the fields of `core.usage.SampledHour`
    is_wall: NotRequired[bool]  # of the meter that gave its energy, which may not be the present one
    has_more: NotRequired[bool]  # the host kept back counts of the time before it closed this batch
    # Only for counts that were read from the host's file: the id of the batch before. If the controller has
    # stored another since that one, the file was out of date, and it has these counts already.
    follows: NotRequired[str | None]


def add_hour(hours: dict[int, SampledHour], more: SampledHour) -> None:
    """A batch has one row for each hour."""
    if old := hours.get(more.hour):
        more = SampledHour(more.hour, *(a + b for a, b in zip(old[1:], more[1:], strict=True)))
    hours[more.hour] = more


class ReportState(TypedDict, total=False):
    """The present state of a host. Any key may be missing or null, and the receiver checks each value."""

    uuid: str | None  # this and `serial` are the firmware's
    serial: str | None
    guests: int | None  # how many the hypervisor runs
    load: float | None
    power_w: float | None
    clock_s: float | None  # when the guests were counted, by the controller's clock
    nova_version: int | None
    usage: UsageBatch | None
    guest_use: dict[str, list[float]] | None  # by server, the fields of `GuestUse`. Sent every few minutes


class ReportReply(TypedDict, total=False):
    """The reply to `report_samples`. It may come from another release, so the sampler checks each value."""

    status: str  # a value of `curves.sensor.Status`
    scope: str | None
    power_w: list[float] | None  # the curve, as 11 watts
    # The rest is sent only if the call had a `state`, and only if it is known.
    clock_s: float  # the controller's time
    usage_id: str  # acknowledges the batch with this id
    site_rank: int
    carbon_g_per_kwh: float
    anchors: list[str]  # the servers that consolidation will not move
    never_sleeps: bool


class HoldRequest(TypedDict):
    """A request that Nova would refuse, and that hosts which we put to sleep could serve."""

    id: str
    project_id: str
    servers: list[str]  # their ids, for the record
    count: int  # of servers
    flavor: str
    operation: str  # for the record, such as "boot" or "evacuation"
    waited_s: float
    can_wait: bool  # false if the scheduler will refuse it now, and only asks for hosts to be woken
    group: str | None  # the id of its server group, if that has the policy anti-affinity or affinity
    together: bool  # the policy is affinity
    candidates: list[list[Any]]  # best first. Each has the fields of `core.sleep.holds.Candidate`


class HoldStatus(enum.StrEnum):
    WAIT = "wait"  # its hosts are waking
    GO = "go"  # schedule it now
    REFUSE = "refuse"  # it is not held. The leader has recorded that, so no `end_hold` follows


class HoldReply(TypedDict, total=False):
    status: str  # a `HoldStatus`
    # With GO: hosts that are ready for it. They stay disabled a moment longer, to keep newcomers off them.
    hosts: list[str]
    reason: str  # with REFUSE: a sentence for the request's owner. It names no host
    retry_after_s: float  # until its hosts are expected to be awake. Missing if none is being woken


class HoldOutcome(enum.StrEnum):
    SERVED = "served"
    DELETED = "deleted"  # its owner deleted the servers
    REFUSED = "refused"


def leader_target(server: str | None = None) -> oslo_messaging.Target:
    return oslo_messaging.Target(exchange=EXCHANGE, topic=LEADER_TOPIC, version=VERSION, server=server)


def target(server: str | None = None) -> oslo_messaging.Target:
    return oslo_messaging.Target(exchange=EXCHANGE, topic=TOPIC, version=VERSION, server=server)
