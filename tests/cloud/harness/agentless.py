"""Hosts that run stock nova-compute, with exporters that a real Prometheus scrapes."""

import contextlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from nova_green.db import hosts as db_hosts
from nova_green.db.models import CURVES, SAMPLE_WINDOWS
from tests.cloud.harness.openstack import NOVA_TEMPLATE
from tests.cloud.harness.processes import LOOPBACK
from tests.cloud.harness.site import program
from tests.support import prometheus
from tests.support.prometheus import series


@contextlib.contextmanager
def stock_computes(rig, hosts):
    """Gives a function that has the controller forget them. Afterwards they are as before."""

    def run(name):
        for host in hosts:
            host.service.kill()
            argv = program(name, rig.cloud.site.state, host.name, "--config-file", host.configure())
            host.service.define(*argv, template=NOVA_TEMPLATE).spawn()
        for host in hosts:
            host.service.wait_ready()

    def forget():
        for host in hosts:
            db_hosts.forget_host(rig.database, host.name)
            rig.seed(host.name, wake_s=10.0)

    with rig.database.transaction() as connection:
        kept = {
            table: connection.execute(table.select().where(table.c.host.in_(map(repr, hosts))))
            .mappings()
            .all()
            for table in (CURVES, SAMPLE_WINDOWS)
        }
    run("stock_compute")
    try:
        yield forget
    finally:
        rig.cloud.services["controller"].kill()
        forget()
        with rig.database.transaction() as connection:
            for table, rows in kept.items():
                connection.execute(table.insert(), list(map(dict, rows)))
        run("compute")


def _node(host):
    cpu_ns = host.read("cpu")
    return {
        series("node_uname_info", nodename=host.name): 1,
        series("node_dmi_info", product_uuid=host.uuid, product_serial=host.serial): 1,
        # The mean of its CPUs, as one.
        series("node_cpu_seconds_total", cpu="0", mode="idle"): cpu_ns["idle"] / 1e9 / host.model.vcpus,
    }


def _libvirt(host):
    return {"libvirt_up": 1, "libvirt_domains": len(host.guests)}


def _ipmi(host):
    return {"ipmi_dcmi_power_consumption_watts": host.read("power_w")}


EXPORTERS = {"node": _node, "libvirt": _libvirt, "ipmi": _ipmi}


class Exporters(ThreadingHTTPServer):
    """While `stuck` is a dict, each repeats one answer with its old time, as a proxy's cache would."""

    def __init__(self, hosts):
        super().__init__((LOOPBACK, 0), _Page)
        self.hosts, self.stuck = {host.name: host for host in hosts}, None

    def page(self, kind, name):
        host, stuck = self.hosts[name], self.stuck
        if kind != "ipmi" and not (host.is_on and (host.directory / "cpu").exists()):
            return None
        values = EXPORTERS[kind](host).items()
        if stuck is None:
            return "".join(f"{key} {value}\n" for key, value in values)
        return stuck.setdefault(
            (kind, name), "".join(f"{key} {value} {time.time() * 1000:.0f}\n" for key, value in values)
        )


class _Page(BaseHTTPRequestHandler):
    def do_GET(self):
        text = self.server.page(*self.path.split("/")[1:])
        self.send_response(503 if text is None else 200)
        self.end_headers()
        self.wfile.write((text or "").encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def exporting(hosts):
    with Exporters(hosts) as exporters:
        thread = threading.Thread(target=exporters.serve_forever, args=[0.05])
        thread.start()
        try:
            yield exporters
        finally:
            exporters.shutdown()
            thread.join()


def scraping(exporters, folder):
    """A context that gives the URL of Prometheus."""
    targets = [
        (f"http://{LOOPBACK}:{exporters.server_port}/{kind}/{name}", {"instance": f"{name}:{9100 + number}"})
        for name in exporters.hosts
        for number, kind in enumerate(EXPORTERS)
    ]
    return prometheus.running(folder, targets)
