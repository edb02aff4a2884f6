"""Run waves of load and random faults on the test cloud, and check the safety rules. It needs root."""

import argparse
import os
import signal
import sys
import threading
import time
from random import Random

from tests.soak import ending
from tests.soak.cloud import PATIENCE_S, SoakCloud, mount_disk
from tests.soak.faults import Faults
from tests.soak.load import Load
from tests.soak.records import Tally, say
from tests.soak.watch import Watch

WAVE_S = 360
# A shorter run has shorter faults, so that it still meets many kinds.
FULL_PACE_S = 1800


def soak(cloud, tally, duration_s, seed):
    """Returns for how long the faults went on."""
    stop, signals, watch = threading.Event(), [], Watch(cloud, tally)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, frame: signals.append(number))
    faults = Faults(cloud, tally, Random(f"faults {seed}"), stop, min(duration_s / FULL_PACE_S, 1))
    load = Load(cloud, tally, watch, Random(f"load {seed}"), stop, min(duration_s, WAVE_S))
    threads = [
        threading.Thread(target=tally.checking(what)(part.run), name=what, daemon=True)
        for what, part in (("inject the faults", faults), ("run the load", load))
    ]
    started_s, minutes = time.monotonic(), 0
    for thread in threads:
        thread.start()
    while not signals and (elapsed_s := time.monotonic() - started_s) < duration_s:
        if elapsed_s // 60 > minutes:
            minutes = int(elapsed_s // 60)
            with tally.trying("show the progress"):
                show_progress(cloud, tally, minutes)
        time.sleep(1)
    stop.set()
    lasted_s = time.monotonic() - started_s
    say("the faults are ending, and the last checks follow")
    for thread in threads:
        thread.join(PATIENCE_S)
        if thread.is_alive():
            tally.fail(f"the thread to {thread.name} did not end")
    with tally.checking("check the cloud"):
        faults.restart_the_dead()
        ending.check_cloud(cloud, tally, watch)
    for check in (ending.check_power, ending.check_logs, ending.check_disk):
        with tally.checking(check.__name__):
            check(cloud, tally)
    if lasted_s > 2 * WAVE_S:
        for what in (
            "BMCs: soft shutdowns",
            "servers that ran: booted",
            "audits of Placement and the hypervisors",
        ):
            if tally.counts[what] < lasted_s / (2 * WAVE_S):
                tally.fail(f"the run shows little, with {tally.counts[what]} of '{what}'")
    return lasted_s


def show_progress(cloud, tally, minutes):
    ending.check_power(cloud, tally)
    totals = {}
    for what, number in sorted(dict(tally.counts).items()):
        group = what if what.startswith("BMCs") else what.partition(":")[0]
        totals[group] = totals.get(group, 0) + number
    hosts = {name: len(host.guests) if host.is_on else "off" for name, host in cloud.hosts.items()}
    say(f"minute {minutes}: {len(tally.failures)} failures; guests {hosts}; {totals}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="how long the faults go on (default: 60)")
    parser.add_argument("--seed", type=int, default=1, help="chooses the faults and the load (default: 1)")
    parser.add_argument("--in-namespace", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.in_namespace:
        again = [sys.executable, "-m", "tests.soak", "--in-namespace", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--mount", *again])
    mount_disk()
    tally = Tally()
    with SoakCloud() as cloud:
        try:
            cloud.prepare(tally)
            say(f"the cloud is ready, and its logs are in {cloud.site.state / 'log'}")
            lasted_s = soak(cloud, tally, options.minutes * 60, options.seed)
        finally:
            with tally.trying("keep the logs"):
                ending.keep_logs(cloud)
        print(f"\nSeed {options.seed}, with {lasted_s / 60:.1f} minutes of faults.")
        for what, number in sorted(dict(tally.counts).items()):
            print(f"{number:6}  {what}")
        print(f"{len(tally.failures):6}  failures", *tally.failures, sep="\n", flush=True)
    return bool(tally.failures)


if __name__ == "__main__":
    sys.exit(main())
