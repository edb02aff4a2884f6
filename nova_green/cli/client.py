"""What the commands that talk to a cloud share: credentials, calls to nova-green-api, and output."""

import argparse
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from cliff.columns import FormattableColumn
from cliff.command import Command

from nova_green.cli.main import missing_extra
from nova_green.errors import GreenError

SERVICE_TYPE = "nova-green"
TIMEOUT_S = 90  # Nova waits 60 s for a cell that does not answer


class Unavailable(GreenError):
    """The same request may succeed later."""


def add_cloud_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--os-cloud",
        metavar="NAME",
        help="an entry of clouds.yaml (default: OS_CLOUD, or the OS_* variables)",
    )


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def quoted(name: str) -> str:
    """For a part of a path. A library would take `..` for a step up."""
    return quote(name.strip(), safe="").replace(".", "%2E") or "%20"


def progress(text: str) -> None:
    sys.stderr.write(f"{text}\n")


def open_cloud(name: str | None) -> Any:
    """openstacksdk's view of a cloud, with credentials that are complete but not yet tried."""
    try:
        import yaml
        from keystoneauth1.exceptions import ClientException
        from openstack.config import OpenStackConfig
        from openstack.exceptions import SDKException
    except ImportError as error:
        raise missing_extra(error, "client") from error
    try:
        cloud = OpenStackConfig(app_name="nova-green").get_one(name)
        session = cloud.get_session()
    except yaml.MarkedYAMLError as error:
        raise GreenError(f"not valid YAML: {' '.join(str(error.problem_mark).split())}") from None
    except (ClientException, SDKException) as error:
        raise GreenError(f"no usable credentials in OS_* or clouds.yaml: {error}") from error
    session.timeout = session.timeout or TIMEOUT_S
    return cloud


def get_json(
    cloud: Any, service_type: str, path: str, query: Mapping[str, Any], microversion: str | None = None
) -> dict[str, Any]:
    """From another of the cloud's services."""
    from keystoneauth1 import adapter, exceptions

    where = {"interface": cloud.get_interface(), "region_name": cloud.get_region_name() or None}
    service = adapter.Adapter(cloud.get_session(), service_type, default_microversion=microversion, **where)
    try:
        # Not logged even for debugging: lists of servers hold users' data.
        return dict(service.get(path, params=query, log=False).json())
    except (exceptions.ClientException, ValueError, TypeError) as error:
        raise GreenError(f"{service_type}: GET {path}: {' '.join(str(error).split())}") from error


class NotInstalled(GreenError):
    """The cloud has no nova-green-api."""


class Client:
    def __init__(self, cloud: Any, endpoint: str | None) -> None:
        self._cloud, self._endpoint = cloud, endpoint

    def call(self, method: str, path: str, **arguments: Any) -> dict[str, Any]:
        from keystoneauth1 import exceptions

        try:
            url = f"{self._root()}/v1/{path}"
            response = self._cloud.get_session().request(url, method, raise_exc=False, **arguments)
        except (exceptions.ConnectionError, exceptions.HttpServerError) as error:
            raise Unavailable(" ".join(str(error).split())) from error
        except exceptions.ClientException as error:
            raise GreenError(f"keystone: {' '.join(str(error).split())}") from error
        failure = Unavailable if response.status_code >= 500 else GreenError
        try:
            if response.ok:
                return dict(response.json())
            refusal = response.json()["error"]
            raise failure(f"{refusal['message']} (HTTP {refusal['status']})")
        except (ValueError, KeyError, TypeError):
            raise failure(f"{url} is not nova-green-api (HTTP {response.status_code})") from None

    def pages(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        while True:
            page = self.call("GET", path, params=query)
            yield page
            if page["next_marker"] is None:
                return
            query["marker"] = page["next_marker"]

    def nova(self, path: str, **query: Any) -> dict[str, Any]:
        return get_json(self._cloud, "compute", path, query)

    def _root(self) -> str:
        cloud = self._cloud
        url = self._endpoint or cloud.get_session_endpoint(SERVICE_TYPE)
        if not url:
            raise NotInstalled(
                f"keystone's catalogue has no {SERVICE_TYPE} endpoint: add one, or use --endpoint"
            )
        return str(url).rstrip("/").removesuffix("/v1")


class ApiCommand(Command):
    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_cloud_option(parser)
        parser.add_argument("--endpoint", metavar="URL", help="nova-green-api, if not the catalogue's")
        return parser

    def connect(self, parsed_args: argparse.Namespace) -> Client:
        return Client(open_cloud(parsed_args.os_cloud), parsed_args.endpoint)


class Shown(FormattableColumn):
    """Text in a table, and the value itself in JSON."""

    def __init__(self, value: Any, text: str) -> None:
        super().__init__(value)
        self._text = text

    def human_readable(self) -> str:
        return self._text


def table(columns: Sequence[str], rows: Iterable[Mapping[str, Any]], formatter: str) -> tuple[Any, Any]:
    def cell(value: Any) -> Any:
        # A spreadsheet would run such text as a formula.
        is_formula = formatter == "csv" and isinstance(value, str) and value.startswith(tuple("=+-@"))
        return f"'{value}" if is_formula else value

    return columns, [[cell(row[column]) for column in columns] for row in rows]


def warn_unless_acting(controller: Mapping[str, Any]) -> None:
    if not controller["acting"]:
        since = f" since {controller['last_cycle']}" if controller["last_cycle"] else ""
        progress(f"No controller has acted{since}: states may be old, and only `rescue` wakes hosts.")
