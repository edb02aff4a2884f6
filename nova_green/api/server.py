"""Serving the application with cheroot, until SIGTERM."""

import logging
import signal
import socket
import ssl
import threading
from typing import Any

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from oslo_config import cfg
from oslo_service import systemd

from nova_green.api.app import create_app
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

THREADS = 16
BACKLOG = 128
MAX_HEADER_BYTES = 64 * 1024


class _Tls(BuiltinSSLAdapter):
    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        """Leaves the handshake to a worker. In cheroot's accept loop, one silent client would stall all."""
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https"}


def serve(conf: cfg.ConfigOpts) -> None:
    address = conf.green_api.bind_host, conf.green_api.bind_port
    tls = _tls(conf.green_api.tls_cert_file, conf.green_api.tls_key_file)
    server = wsgi.Server(address, create_app(conf), numthreads=THREADS, request_queue_size=BACKLOG)
    server.ssl_adapter = tls
    server.max_request_header_size = MAX_HEADER_BYTES
    try:
        server.prepare()
    except OSError as error:
        raise GreenError(f"[green_api]: cannot listen on {address[0]} port {address[1]}: {error}") from error
    for number in (signal.SIGTERM, signal.SIGINT):
        # stop() waits for the loop that the signal has interrupted.
        signal.signal(number, lambda *_: threading.Thread(target=server.stop).start())
    LOG.info("Listening on %s port %d", *address)
    systemd.notify_once()
    server.serve()


def _tls(cert_file: str | None, key_file: str | None) -> Any:
    if not cert_file:
        if key_file:
            raise GreenError("[green_api] tls_key_file needs tls_cert_file")
        return None
    try:
        return _Tls(cert_file, key_file or cert_file)
    except OSError as error:
        raise GreenError(f"[green_api]: cannot use {cert_file} and its key: {error}") from error
