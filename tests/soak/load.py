"""Users who boot and delete servers in waves, and an operator who tidies up now and then."""

import itertools
import math
import time

TICK_S = 5
# Of 520. This still fits if the largest host is lost, and each of the others has a gap too small to use.
PEAK_VCPUS, TROUGH_VCPUS = 300, 16
SIZES = (4, 8, 16, 16)
MAX_CALLS_PER_TICK = 5
JOB_SHARE, JOB_VCPUS = 0.1, 2


class Load:
    def __init__(self, cloud, tally, watch, random, stop, wave_s):
        self._cloud, self._tally, self._watch = cloud, tally, watch
        self._random, self._stop, self._wave_s = random, stop, wave_s

    def run(self):
        started_s = time.monotonic()
        for tick in itertools.count(1):
            if self._stop.wait(TICK_S):
                return
            with self._tally.trying("look at the cloud"):
                self._watch.look()
                if tick % 3 == 0:
                    with self._tally.trying("audit the cloud"):
                        self._watch.audit()
                # A long trough lets hosts go to sleep, and a flat top lets slow boots reach the peak.
                height = min(1.6 * math.sin(math.pi * (time.monotonic() - started_s) / self._wave_s) ** 4, 1)
                self._approach(TROUGH_VCPUS + height * (PEAK_VCPUS - TROUGH_VCPUS))
            if tick % 24 == 0:
                self._tidy()

    def _approach(self, target):
        watch, random = self._watch, self._random
        settled = [server for server in watch.listed if server.is_settled]
        random.shuffle(settled)
        wanted = sum(server.vcpus for server in watch.listed if not server.ending)
        # A server whose delete is slow still takes its room.
        taken = sum(server.vcpus for server in watch.listed)
        churn = random.random() < 0.2
        for server in settled[:MAX_CALLS_PER_TICK]:
            if wanted > target or churn:
                watch.end(server, "stop" if server.is_job else "delete")
                wanted, churn = wanted - server.vcpus, False
        for vcpus in random.choices(SIZES, k=MAX_CALLS_PER_TICK):
            if wanted + vcpus <= target and taken + vcpus <= PEAK_VCPUS and not self._stop.is_set():
                wanted, taken = wanted + vcpus, taken + vcpus
                self._boot(vcpus)
                if random.random() < JOB_SHARE:
                    self._submit_job()

    def _boot(self, vcpus):
        with self._tally.trying("boot a server"):
            asked_s = time.time()
            self._watch.add(self._cloud.member.create(vcpus).id, vcpus, asked_s)
            self._tally.count("requests: boot")

    def _submit_job(self):
        job = {"flavor": f"c{JOB_VCPUS}", "image": "blank", "networks": "none", "start_within_s": 30}
        with self._tally.trying("submit a job"):
            self._cloud.call(self._cloud.member, "POST", "jobs", **job)
            self._tally.count("requests: job")

    def _tidy(self):
        """Quarantines, failed moves and remembered bursts would soon keep every host awake."""
        cloud = self._cloud
        with self._tally.trying("clear the hosts and the bursts"):
            for name in cloud.hosts:
                cloud.call(cloud.admin, "POST", f"hosts/{name}/clear")
            cloud.call(cloud.admin, "POST", "bursts/forget", all=True)
