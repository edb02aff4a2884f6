"""The real Prometheus on loopback, which scrapes given targets or holds given history."""

import contextlib
import json
import shutil
import socket
import subprocess
import urllib.request

import pytest

from tests.support.waiting import eventually


def series(metric, **labels):
    """Its name as an exporter writes it."""
    return metric + "{" + ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items()) + "}"


def backfill(folder, history):
    """Store (series, times in Unix seconds, values) for `running(folder)`."""
    text = folder / "history.txt"
    with text.open("w") as file:
        for name, times_s, values in history:
            file.writelines(f"{name} {value} {at_s}\n" for at_s, value in zip(times_s, values, strict=True))
        file.write("# EOF\n")
    # promtool reads the whole file again for each block.
    command = "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h", "--quiet"
    subprocess.run([_program("promtool"), *command, text, folder / "data"], check=True)
    text.unlink()


@contextlib.contextmanager
def running(folder, targets=(), flags=()):
    """Gives the URL.

    Each of `targets` is (URL, labels), and is scraped every second. Prometheus takes about five seconds
    to begin.
    """
    jobs = []
    for number, (url, labels) in enumerate(targets):
        address, _, path = url.removeprefix("http://").partition("/")
        static = [{"targets": [address], "labels": labels}]
        jobs.append(
            {"job_name": f"job{number}", "metrics_path": f"/{path or 'metrics'}", "static_configs": static}
        )
    config = folder / "prometheus.yml"
    config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [
        _program("prometheus"),
        f"--config.file={config}",
        f"--storage.tsdb.path={folder / 'data'}",
        "--storage.tsdb.retention.time=50y",
        f"--web.listen-address={address}",
        *flags,
    ]
    log = folder / "prometheus.log"

    def is_ready():
        assert process.poll() is None, log.read_text()
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://{address}/-/ready", timeout=5):
            return True
        return False

    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            eventually(is_ready, timeout_s=60, interval_s=0.05)
            yield f"http://{address}"
        finally:
            process.kill()


def _program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")
