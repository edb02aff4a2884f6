"""A Redfish service on loopback, with sessions and faults."""

import base64
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROOT = "/redfish/v1"
SYSTEM, CHASSIS, SESSIONS = f"{ROOT}/Systems/1", f"{ROOT}/Chassis/1", f"{ROOT}/SessionService/Sessions"


def ref(path):
    return {"@odata.id": path}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.answer(self.command, self.path.rstrip("/"), self.headers, body)
        if not isinstance(answer, tuple):  # the pieces of a raw answer
            for piece in answer:
                self.wfile.write(piece)
            return
        status, document, headers = answer
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sessions, self.logins, self.resets, self.faults = set(), 0, [], {}
        self.honours_tokens = self.honours_basic = True
        self.password, self.wrong_passwords, self.requests = "secret", 0, []
        self.refusal = 401, {}, {}  # for a token that it does not know
        self.system = {"PowerState": "On", "Actions": {"#ComputerSystem.Reset": {"target": "/reset"}}}
        self.pages = {
            ROOT: {"Links": {"Sessions": ref(SESSIONS)}, "Chassis": ref(f"{ROOT}/Chassis")},
            f"{ROOT}/Systems": {"Members": [ref(SYSTEM)]},
            SYSTEM: self.system,
        }

    def show(self, **resources):
        self.system["Links"] = {"Chassis": [ref(CHASSIS)]}
        self.pages[CHASSIS] = {name: ref(f"{CHASSIS}/{name}") for name in resources}
        self.pages |= {f"{CHASSIS}/{name}": page for name, page in resources.items()}

    def answer(self, method, path, headers, body):
        self.requests.append((method, path))
        if fault := self.faults.get(path):
            return fault() if callable(fault) else (fault, {}, {})
        if path == SESSIONS:
            if json.loads(body) != {"UserName": "admin", "Password": self.password}:
                self.wrong_passwords += 1
                return 401, {}, {}
            self.logins += 1
            self.sessions.add(token := f"token-{self.logins}")
            return 201, {}, {"X-Auth-Token": token, "Location": f"{self.url}{SESSIONS}/{self.logins}"}
        if headers["Authorization"]:
            right = "Basic " + base64.b64encode(f"admin:{self.password}".encode()).decode()
            self.wrong_passwords += headers["Authorization"] != right
            if not (self.honours_basic and headers["Authorization"] == right):
                return 401, {}, {}
        elif path != ROOT and not (self.honours_tokens and headers["X-Auth-Token"] in self.sessions):
            return self.refusal
        if method == "DELETE":
            self.sessions.remove(f"token-{path.rpartition('/')[2]}")
        elif method == "POST":
            self.resets.append(json.loads(body)["ResetType"])
        elif path not in self.pages:
            return 404, {}, {}
        return 200, self.pages.get(path, {}), {}

    def handle_error(self, *_):
        """A client that gave up."""
