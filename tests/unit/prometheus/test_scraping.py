"""Prometheus marks a series as ended only when it scrapes, so history cannot show this."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nova_green.prometheus.client import Client
from nova_green.prometheus.live import Source
from nova_green.prometheus.presets import Queries
from tests.support import prometheus
from tests.support.waiting import eventually


class Exporter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(self.server.page)

    def log_message(self, *arguments):
        pass


@pytest.mark.slow
def test_a_host_is_no_longer_known_to_be_empty_once_its_exporter_loses_libvirt(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Exporter) as exporter:
        exporter.page = b"libvirt_up 1\nlibvirt_domains 0\n"
        threading.Thread(target=exporter.serve_forever, args=(0.01,)).start()
        target = f"http://127.0.0.1:{exporter.server_port}/metrics", {"instance": "a:9177"}
        try:
            with prometheus.running(tmp_path, [target]) as url:
                source = Source(Client(url=url), Queries())
                eventually(lambda: source.read({"a": "a"}).by_host["a"].guests == 0, interval_s=0.3)
                exporter.page = b""
                eventually(lambda: source.read({"a": "a"}).by_host["a"].guests is None, interval_s=0.3)
        finally:
            exporter.shutdown()
