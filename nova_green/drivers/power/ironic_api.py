"""Requests to Ironic's API, with a login from clouds.yaml, with HTTP basic authentication, or with none."""

import base64
import json
import re
import threading
import time
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

import requests

from nova_green.drivers import bounded_http
from nova_green.drivers.power import BmcError, Secret
from nova_green.drivers.power.common import Deadline, shown

MICROVERSION = "1.63"  # of Ussuri, the first with a node's indicators
MAX_BODY_BYTES = 2**23
CONNECT_TIMEOUT_S = 5.0
KEYSTONE_TIMEOUT_S = 10.0


class Refused(BmcError):
    def __init__(self, method: str, path: str, response: requests.Response) -> None:
        self.status = response.status_code
        hint = "check the login and its role" if self.status in (401, 403) else _fault(response)
        super().__init__(f"Ironic answered {method} {path} with HTTP {self.status}: {hint}")


def _fault(response: requests.Response) -> str:
    """Ironic puts its message in JSON, within a text, within JSON."""
    try:
        return shown(json.loads(response.json()["error_message"])["faultstring"])
    except (KeyError, TypeError, ValueError):
        return "check the address" if response.status_code < 500 else "see its log"


def base_url(address: str) -> str:
    """Without the version. Unlike a BMC's, it may have a path, such as /baremetal."""
    address = address.strip()
    try:
        url = urlsplit(address if "://" in address else f"https://{address}")
        is_plain = url.scheme in ("http", "https") and url.port != 0 and not re.search(r"[@\s?#]", address)
    except ValueError:
        is_plain = False
    if not (is_plain and url.hostname):
        raise ValueError("address must be the URL of Ironic's API, such as https://HOST:6385, with no login")
    return f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/').removesuffix('/v1')}"


class Login(Protocol):
    def prepare(self, deadline: Deadline) -> tuple[str, dict[str, Any]]:
        """Ironic's URL if the login knows it, and the keyword arguments of a request."""

    def forget(self) -> None:
        """Ironic has refused it."""


class StandAlone:
    """HTTP basic authentication, or none without a password."""

    def __init__(self, username: str = "", password: Secret | None = None) -> None:
        self._username, self._password = username, password

    def prepare(self, deadline: Deadline) -> tuple[str, dict[str, Any]]:
        if self._password is None:
            return "", {"headers": {}}
        # Ironic reads UTF-8, and requests would send Latin-1.
        pair = base64.b64encode(f"{self._username}:{self._password()}".encode()).decode()
        return "", {"headers": {"Authorization": f"Basic {pair}"}}

    def forget(self) -> None:
        """The password is read for each request."""


class CloudLogin:
    """An entry of clouds.yaml. It is read again after a failure, so a new password needs no restart."""

    def __init__(self, name: str, path: Path | None) -> None:
        self._name, self._path = name, path
        self._lock = threading.Lock()
        self._cloud = self._read()

    def prepare(self, deadline: Deadline) -> tuple[str, dict[str, Any]]:
        from keystoneauth1.exceptions import ClientException

        with deadline.holding(self._lock):
            try:
                cloud = self._cloud = self._cloud or self._read()
                session = cloud.get_session()
                # A login is two requests: one finds keystone's version.
                session.timeout = min(KEYSTONE_TIMEOUT_S, deadline.left_s() / 2)
                headers = session.get_auth_headers() or {}
                url = cloud.get_session_endpoint("baremetal")
            except ValueError as error:
                raise BmcError(str(error)) from None
            except ClientException as error:
                self.forget()
                raise BmcError(
                    f"the login to the cloud {self._name} failed ({type(error).__name__})"
                ) from None
        return url or "", {"headers": headers, "verify": session.verify, "cert": session.cert}

    def forget(self) -> None:
        self._cloud = None

    def _read(self) -> Any:
        # Every inventory imports this module, and openstacksdk is slow to import.
        from openstack.config import OpenStackConfig

        files = [str(self._path), str(self._path.with_name("secure.yaml"))] if self._path else []
        try:
            config = OpenStackConfig(
                config_files=files[:1] or None, secure_files=files[1:] or None, load_envvars=not files
            )
            cloud = config.get_one(self._name)
            cloud.get_session()
        except Exception as error:  # its text may quote a line of the file
            place = self._path or "clouds.yaml"
            raise ValueError(f"{place} has no usable cloud {self._name!r} ({type(error).__name__})") from None
        return cloud


_SHARED: dict[tuple[str, Path | None], CloudLogin] = {}


def shared_login(name: str, path: Path | None) -> CloudLogin:
    """All the hosts of an inventory use one token."""
    if (name, path) not in _SHARED:
        _SHARED[name, path] = CloudLogin(name, path)
    return _SHARED[name, path]


class _Adapter(requests.adapters.HTTPAdapter):
    def __init__(self, until_s: float) -> None:
        super().__init__()
        self._until_s = until_s

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        conn.ConnectionCls = bounded_http.bounded(type(conn).ConnectionCls, self._until_s, MAX_BODY_BYTES)
        super().cert_verify(conn, url, verify, cert)


class Api:
    def __init__(self, url: str, login: Login, verify: bool | str | None = None) -> None:
        """`url` and `verify`, if they are given, come before what the login says."""
        self._url, self._login, self._verify = url, login, verify

    def get(self, deadline: Deadline, path: str, **query: Any) -> dict[str, Any]:
        try:
            body = self.send(deadline, "GET", path, params=query).json()
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise BmcError(f"the answer to GET {path} is not Ironic's: check the address")
        return body

    def send(self, deadline: Deadline, method: str, path: str, **arguments: Any) -> requests.Response:
        response = self._send_once(deadline, method, path, arguments)
        if response.status_code == 401:  # the token may have been revoked, and nothing was done
            self._login.forget()
            response = self._send_once(deadline, method, path, arguments)
        if response.status_code >= 300:
            raise Refused(method, path, response)
        return response

    def _send_once(
        self, deadline: Deadline, method: str, path: str, arguments: dict[str, Any]
    ) -> requests.Response:
        listed, options = self._login.prepare(deadline)
        if not (self._url or listed):
            raise BmcError("the cloud's catalogue has no baremetal service: give Ironic's address")
        url, left_s = self._url or base_url(listed), deadline.left_s()
        options["headers"] = {**options["headers"], "X-OpenStack-Ironic-API-Version": MICROVERSION}
        if self._verify is not None:
            options["verify"] = self._verify
        try:
            with requests.Session() as session:
                session.mount(url, _Adapter(time.monotonic() + left_s))
                return session.request(
                    method,
                    f"{url}/v1{path}",
                    auth=lambda request: request,  # or a .netrc file would replace the login
                    timeout=(min(CONNECT_TIMEOUT_S, left_s / 2), left_s),
                    allow_redirects=False,
                    **options,
                    **arguments,
                )
        except requests.exceptions.SSLError:
            raise BmcError(f"Ironic at {url}: TLS failed: check its certificate and ca_file") from None
        except requests.Timeout:
            raise BmcError(f"Ironic at {url}: no answer in time") from None
        except OSError:
            raise BmcError(f"Ironic at {url}: cannot connect, or the connection was broken") from None


def connect(
    address: str,
    cloud: str,
    clouds_file: Path | None,
    basic: tuple[str, Secret | None] | None,
    ca_file: Path | None,
    verify_tls: bool = True,
) -> Api:
    """`basic` is a username and its password. This uses no network, and raises ValueError."""
    if not (address or cloud):
        raise ValueError("give address, the URL of Ironic's API, or cloud, an entry of clouds.yaml")
    if verify_tls and ca_file and not ca_file.is_file():
        raise ValueError(f"ca_file {ca_file} is not a file")
    if basic and (cloud or not all(basic)):
        raise ValueError("http_basic needs username, and password_file or password_env, and no cloud")
    login: Login = shared_login(cloud, clouds_file) if cloud else StandAlone(*basic or ())
    return Api(address and base_url(address), login, verify_tls and (str(ca_file) if ca_file else None))
