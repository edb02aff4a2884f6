"""The messages to the controller.

Version 1.0 has two calls. From a compute host:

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

    report_decisions(worker: `core.records.Worker`, decisions: [`core.records.Decision`, ...]) -> {}

Both are dicts. It is a call and no cast, so that it too expires in the broker while no controller runs.
"""

from typing import Any, NamedTuple, TypedDict

import oslo_messaging

MAX_SAMPLES_PER_CALL = 1000
MAX_DECISIONS_PER_CALL = 200
MAX_USAGE_ROWS = 10_000
HEARTBEAT_S = 30.0  # of a scheduler's worker

# The controller may run without nova.conf, so the exchange cannot follow Nova's `control_exchange`.
EXCHANGE = "nova-green"
TOPIC = "nova-green-controller"
VERSION = "1.0"


class Sample(NamedTuple):
    time_s: float
    load: float
    power_w: float | None


class UsageBatch(TypedDict):
    id: str
    rows: list[list[Any]]  # each has the fields of `core.usage.Usage`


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


def target(server: str | None = None) -> oslo_messaging.Target:
    return oslo_messaging.Target(exchange=EXCHANGE, topic=TOPIC, version=VERSION, server=server)
