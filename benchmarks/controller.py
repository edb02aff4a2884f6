"""Whether one controller keeps up with 10,000 hosts that report every minute, over RabbitMQ and MariaDB.

benchmarks/controller.py [HOSTS] [SECONDS]     needs `make packages`; exits 1 if it does not keep up

Hosts have full windows of samples and 20 servers each, and are spread evenly over the times of their refits
and accounts. The broker, the database and the senders share the machine with the controller.
"""

import heapq
import json
import sys
import time
import uuid
from pathlib import Path

import amqp
import numpy as np
import psutil
import sqlalchemy as sa
from common import print_table

sys.path.insert(0, str(Path(__file__).parents[1]))

from nova_green import rpc
from nova_green.core.power import CURVE_LOADS
from nova_green.core.records import HostReport
from nova_green.core.units import DAY_S
from nova_green.curves import window
from nova_green.db import models
from nova_green.db.database import Database
from nova_green.server_models import SERVER_MODELS
from tests.cloud.harness.backends import Broker, Databases
from tests.cloud.harness.site import BIN, Site

REPORT_S, REFIT_S, USAGE_S, SAMPLES, SERVERS, CPUS = 60, 1800, 900, 6, 20, 64
VHOST, DATABASE, REPLIES = "cell", "nova_green", "replies"
MAX_WAIT_S = 30  # after which a sampler gives up on its reply


def samples(count: int, now_s: float, rng: np.random.Generator) -> np.ndarray:
    load = rng.beta(2, 4, count)
    power_w = np.interp(load, CURVE_LOADS, SERVER_MODELS[0].power_w) + rng.normal(0, 3, count)
    return np.column_stack((now_s - 10 * np.arange(count)[::-1], load, power_w))


def seed(database: Database, hosts: int, rng: np.random.Generator) -> None:
    now_s = time.time()
    full = window.make_samples(*samples(window.WINDOW_SAMPLES, now_s - REFIT_S, rng).T).tobytes()
    known = {"revision": 1, "scope": "wall", "cpus": CPUS, "status": "ok", "samples": window.WINDOW_SAMPLES}
    for host in range(hosts):
        age_s = rng.uniform(0, REFIT_S)
        pending = window.make_samples(*samples(int(age_s / 10), now_s - REPORT_S, rng).T).tobytes()
        rows = {
            models.CURVES: known
            | {
                "power_w": SERVER_MODELS[0].power_w,
                "fitted_at_s": now_s - age_s,
                "pending": pending,
            },
            models.SAMPLE_WINDOWS: {"samples": full},
            models.HOST_REPORTS: {"report": vars(HostReport(now_s, VHOST))},
            models.HOST_VIEWS: {"view": {"state": "awake", "zone": "nova"}},
        }
        with database.transaction() as connection:
            for table, row in rows.items():
                connection.execute(table.insert(), row | {"host": f"h{host}"})


def message(host: int, now_s: float, rng: np.random.Generator) -> tuple[str, amqp.Message]:
    """As oslo.messaging writes a call. Its own client would take more CPU than is left for it here."""
    rows = [
        [int(now_s // DAY_S), f"{host}-{number}", "project", 0.001, 0.0004, 0.001]
        for number in range(SERVERS)
    ]
    usage = {"id": uuid.uuid4().hex, "rows": rows} if rng.random() < REPORT_S / USAGE_S else None
    state = {
        "uuid": str(host),
        "clock_s": now_s,
        "guests": SERVERS,
        "load": 0.3,
        "power_w": 190.0,
        "usage": usage,
    }
    arguments = {"host": f"h{host}", "scope": "wall", "cpus": CPUS, "state": state}
    call = {
        "method": "report_samples",
        "args": arguments | {"samples": samples(SAMPLES, now_s, rng).tolist()},
    }
    call |= {
        "version": rpc.VERSION,
        "_msg_id": uuid.uuid4().hex,
        "_unique_id": uuid.uuid4().hex,
        "_reply_q": REPLIES,
    }
    body = json.dumps({"oslo.version": "2.0", "oslo.message": json.dumps(call)})
    return call["_msg_id"], amqp.Message(body, content_type="application/json", content_encoding="utf-8")


def drive(
    connection: amqp.Connection, hosts: int, span_s: float, rng: np.random.Generator
) -> tuple[list[float], int]:
    """How long each reply took, and how many reports had none or an error."""
    channel, sent_s, waits_s, errors = connection.channel(), {}, [], []

    def on_reply(reply: amqp.Message) -> None:
        fields = json.loads(json.loads(reply.body)["oslo.message"])
        waited_s = time.monotonic() - sent_s.pop(fields["_msg_id"])
        (errors if fields["failure"] or fields["result"]["status"] != "ok" else waits_s).append(waited_s)

    channel.queue_declare(REPLIES)
    channel.basic_consume(REPLIES, callback=on_reply, no_ack=True)
    start_s = time.monotonic()
    due = sorted((start_s + rng.uniform(0, REPORT_S), host) for host in range(hosts))
    while (now_s := time.monotonic()) < start_s + span_s + MAX_WAIT_S and (
        sent_s or now_s < start_s + span_s
    ):
        while due[0][0] <= min(now_s, start_s + span_s):
            due_s, host = heapq.heapreplace(due, (due[0][0] + REPORT_S, due[0][1]))
            call_id, call = message(host, time.time(), rng)
            sent_s[call_id] = due_s
            channel.basic_publish(call, rpc.EXCHANGE, rpc.TOPIC)
        try:
            connection.drain_events(timeout=0.02)
        except TimeoutError:
            continue
    return waits_s, len(errors) + len(sent_s)


def main(hosts: int = 10_000, span_s: int = 180) -> int:
    site, rng = Site(), np.random.default_rng(0)
    try:
        broker, databases = Broker(site, [VHOST]), Databases(site, [DATABASE])
        broker.start()
        databases.start()
        database = Database(databases.url(DATABASE))
        database.upgrade()
        seed(database, hosts, rng)
        config = {
            "DEFAULT": {"transport_url": broker.url(VHOST)},
            "green_database": {"connection": databases.url(DATABASE)},
        }
        argv = BIN / "nova-green-controller", "--config-file", site.write_config("controller", config)
        controller = site.service("controller", *argv, ready=lambda: broker.consumers(VHOST, rpc.TOPIC))
        controller.start()
        process = psutil.Process(controller.pid)
        before_s, started_s = sum(process.cpu_times()[:2]), time.time()
        with broker.connect(VHOST) as connection:
            waits_s, lost = drive(connection, hosts, span_s, rng)
        cpu_s = sum(process.cpu_times()[:2]) - before_s
        with database.transaction() as connection:
            fits = connection.scalar(
                sa.select(sa.func.count()).where(models.CURVES.c.fitted_at_s > started_s)
            )
            rows = {
                table.name: connection.scalar(sa.select(sa.func.count()).select_from(table))
                for table in models.METADATA.sorted_tables
            }
        figures = {
            "reports a second": f"{len(waits_s) / span_s:.0f}",
            "without a good reply": lost,
            "wait for a reply: median, 99%, longest": ", ".join(
                f"{s:.2f} s" for s in np.quantile(waits_s, (0.5, 0.99, 1))
            ),
            "refits a second": f"{fits / span_s:.1f}",
            "the controller's share of a core": f"{cpu_s / span_s:.0%}",
            "its memory": f"{process.memory_info().rss / 1e6:.0f} MB",
            "rows": ", ".join(f"{name} {count:,}" for name, count in rows.items() if count),
        }
        print_table(f"{hosts:,} hosts for {span_s} s", ("figure", "measured"), figures.items())
        return int(bool(lost) or max(waits_s) > MAX_WAIT_S)
    finally:
        site.close()


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
