"""A small workload that rises and falls, so that hosts fill, empty, sleep and wake."""

import itertools
import math
import random
import time

from keystoneauth1.exceptions import ClientException
from novaclient import exceptions

PERIOD_S = 600
STEP_S = 5
LEAST_VCPUS, MOST_VCPUS = 16, 330  # of the cloud's 520
SIZES = (4, 8, 16, 32)


def wanted_vcpus(elapsed_s):
    return LEAST_VCPUS + (MOST_VCPUS - LEAST_VCPUS) * math.sin(math.pi * elapsed_s / PERIOD_S) ** 2


def step(user, elapsed_s, rng, number):
    """Create or delete one server. Those that a person has made are left alone."""
    ours = [server for server in user.servers() if server.name.startswith("wave-")]
    failed = [server for server in ours if server.status == "ERROR"]
    surplus = sum(server.flavor["vcpus"] for server in ours) - wanted_vcpus(elapsed_s)
    # At random, as in a real cloud. That leaves stragglers for consolidation.
    leaving = failed or [one for one in ours if one.status == "ACTIVE" and one.flavor["vcpus"] <= surplus]
    if leaving:
        rng.choice(leaving).delete()
    elif fitting := [size for size in SIZES if size <= -surplus]:
        user.create(rng.choice(fitting), name=f"wave-{number}")


def keep_going(user):
    rng, started_s = random.Random(0), time.monotonic()
    for number in itertools.count(1):
        try:
            step(user, time.monotonic() - started_s, rng, number)
        except (ClientException, exceptions.ClientException) as error:
            print(f"The workload skips a step: {error}", flush=True)
        time.sleep(STEP_S)
