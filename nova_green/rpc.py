"""The messages between a compute host and the controller.

Version 1.0 has one call:

    report_samples(host: str, scope: str | None, cpus: int, samples: [[time_s, load, power_w], ...],
                   calibration: bool = False)
        -> {"status": str, "scope": str | None, "power_w": [11 watts] | None}

`load` is a share from 0 to 1, and `power_w` is null where the meter gave nothing. A sample sent twice is
stored once. The receiver ignores arguments it does not know, and the sender ignores such keys in the reply,
so that either side can be upgraded first. `calibration` asks for a fit at once.
"""

from typing import NamedTuple

import oslo_messaging

MAX_SAMPLES_PER_CALL = 1000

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
