"""The messages to the controller.

Version 1.0 has two calls. From a compute host:

    report_samples(host: str, scope: str | None, cpus: int, samples: [[time_s, load, power_w], ...],
                   calibration: bool = False, state: dict | None = None)
        -> {"status": str, "scope": str | None, "power_w": [11 watts] | None, "clock_s": float}

`load` is a share from 0 to 1, and `power_w` is null where the meter gave nothing. A sample sent twice is
stored once. The receiver ignores arguments it does not know, and the sender ignores such keys in the reply,
so that either side can be upgraded first. `calibration` asks for a fit at once.

`state` has `uuid`, `serial`, `guests`, `load`, `power_w`, `clock_s`, `nova_version` and `usage`, any of which
may be null. Only a call with a `state` replaces the host's stored report, and gets the controller's time as
`clock_s` in its reply. That reply also has `site_rank`, `carbon_g_per_kwh` and `anchors`, if known.
`usage` is {"id": str, "rows": [`core.usage.Usage`, ...]}, and the reply's `usage_id` acknowledges it.

A call expires in the broker with its timeout, but not once a stalled controller has prefetched it. So the
host dates its state: `clock_s` is that of the last reply, plus the time from that reply's arrival until just
before the guests were counted. This is never later than the truth, however wrong the host's own clock is.

From each worker of a scheduler:

    report_decisions(worker: `core.records.Worker`, decisions: [`core.records.Decision`, ...]) -> {}

Both are dicts. It is a call and no cast, so that it too expires in the broker while no controller runs.
"""

from typing import NamedTuple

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


def target(server: str | None = None) -> oslo_messaging.Target:
    return oslo_messaging.Target(exchange=EXCHANGE, topic=TOPIC, version=VERSION, server=server)
