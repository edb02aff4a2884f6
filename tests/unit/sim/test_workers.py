"""Sweeps give the same rows here, on local processes, and on a real Dask cluster that loses a worker."""

import json
import subprocess
import sys
from concurrent import futures

import pytest
from distributed import Client

from nova_green.errors import GreenError
from nova_green_sim import workers
from tests.support.commands import run_command
from tests.support.waiting import eventually

SWEEP = ("simulate", "queue", "--policy", "sjf", "--policy", "learned", "--seeds", 3, "--seed", 5)
SWEEP += ("--sweep", "load=0.5,0.9", "--sweep", "workloads=2")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def rows(capsys, *flags):
    done = run_command(capsys, *SWEEP, *flags)
    assert done.status == 0, done.err
    return [row | {"run_s": None} for row in done.out]


@pytest.fixture
def cluster(tmp_path):
    file, dask = tmp_path / "scheduler.json", (sys.executable, "-m", "dask")
    shared = ("--scheduler-file", file, *LOOPBACK)
    commands = [("scheduler", "--port", "0", *shared)]
    commands += [("worker", "--no-nanny", "--nthreads", "1", "--name", name, *shared) for name in "ab"]
    started = [
        subprocess.Popen([*dask, *words], cwd=tmp_path, stderr=subprocess.DEVNULL) for words in commands
    ]
    try:
        with Client(scheduler_file=file, set_as_default=False, timeout=120) as client:
            client.wait_for_workers(2, 120)
            yield json.loads(file.read_text())["address"], client, dict(zip("ab", started[1:], strict=True))
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_the_rows_are_the_same_wherever_they_run(cluster, capsys):
    here = rows(capsys, "--jobs", 1)
    assert [(row["seed"], row["load"]) for row in here[::2]] == [
        (s, load) for s in (5, 6, 7) for load in (0.5, 0.9)
    ]
    assert len({row["normalised_latency"] for row in here}) == len(here)
    assert rows(capsys, "--jobs", 2) == here

    address, client, processes = cluster
    with futures.ThreadPoolExecutor() as executor:
        result = executor.submit(rows, capsys, "--dask", address)
        # A worker's first task takes seconds, as it imports the simulator.
        eventually(lambda: any(client.processing().values()), timeout_s=60)
        busy = next(worker for worker, tasks in client.processing().items() if tasks)
        processes[client.scheduler_info()["workers"][busy]["name"]].kill()
        assert result.result() == here
    assert len(client.nthreads()) == 1


def test_a_worker_with_other_code_is_refused():
    with pytest.raises(GreenError, match="another release"):
        workers._run("0" * 16, b"")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--sweep", "wake_time_s"), "must be KEY=VALUE"),
        (("--sweep", "speed=1,2"), "unknown key 'speed'"),
        (("--sweep", "activation.min_off_s=soon", "--wake-time", 60), "activation.min_off_s is 'soon'"),
        (("--sweep", "wake_time_s=1,2", "--wake-time", 60), "both swept and set"),
        (("--seeds", 600, "--sweep", "sleep=true,false"), "1200 points, but the limit is 1000"),
        (("--seeds", 2, "--report", "r.html"), "--report is for one comparison"),
        (("--jobs", 0), "--jobs is 0"),
    ],
)
def test_mistakes_are_named(capsys, flags, cause):
    done = run_command(capsys, "simulate", *flags)
    assert done.status == 1 and cause in done.err
