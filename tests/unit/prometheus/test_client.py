"""Logins, and answers that a healthy Prometheus does not give."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nova_green.errors import GreenError
from nova_green.prometheus.client import open_client

EMPTY = {"status": "success", "data": {"resultType": "vector", "result": []}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        status, body = self.server.answer
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


class Server(HTTPServer):
    context = None

    def get_request(self):
        link, address = super().get_request()
        return self.context.wrap_socket(link, server_side=True) if self.context else link, address


@pytest.fixture
def server():
    with Server(("127.0.0.1", 0), Handler) as one:
        one.logins, one.answer, one.url = [], (200, EMPTY), f"http://127.0.0.1:{one.server_port}"
        threading.Thread(target=one.serve_forever, args=(0.01,)).start()
        yield one
        one.shutdown()


def test_a_secret_is_read_for_each_query(server, tmp_path):
    (secret := tmp_path / "secret").write_text("old\n")
    bearer = open_client({"url": server.url, "token_file": secret})
    basic = open_client({"url": server.url, "username": "me", "password_file": secret})
    secret.write_text("new\n")
    bearer.instant("up")
    basic.instant("up")
    assert server.logins == ["Bearer new", "Basic bWU6bmV3"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((302, EMPTY), "redirects are not followed"),
        ((401, EMPTY), "check the login"),
        ((200, "<html>"), "not that of its query API"),
        ((200, EMPTY | {"warnings": ["no store answers"]}), "may be incomplete"),
    ],
)
def test_a_doubtful_answer_is_an_error(server, answer, cause):
    server.answer = answer
    with pytest.raises(GreenError, match=cause):
        open_client({"url": server.url}).instant("up")
    assert len(server.logins) == 1


def test_a_certificate_must_be_trusted(server, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    words = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *words.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.context = context
    url = server.url.replace("http:", "https:")
    with pytest.raises(GreenError, match="certificate is not trusted"):
        open_client({"url": url}).instant("up")
    assert open_client({"url": url, "ca_file": certificate}).instant("up") == []
