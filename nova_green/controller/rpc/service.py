"""Listens for hosts' reports and schedulers' decisions, on the broker of every cell."""

from functools import partial

import oslo_messaging
from oslo_config import cfg

from nova_green import conf as options
from nova_green import rpc
from nova_green.conf.messaging import turn_off_queue_manager
from nova_green.controller.cloud import tenancy
from nova_green.controller.cloud.gateway import open_gateway
from nova_green.controller.rpc.decisions import DecisionEndpoint
from nova_green.controller.rpc.listener import Listener, start_all, stop_all
from nova_green.controller.rpc.samples import ReportEndpoint
from nova_green.controller.rpc.usage import ProjectsOn
from nova_green.db.database import Database
from nova_green.errors import GreenError

AMQP_PORT = 5672
# Controllers share the topic's queue. Nothing is addressed to one of them, so they share a name too.
SERVER = "any"


class RpcService:
    def __init__(self, conf: cfg.ConfigOpts, database: Database) -> None:
        options.register(conf, options.controller, options.prometheus)
        turn_off_queue_manager(conf)
        urls: dict[str, str | None] = {"[DEFAULT] transport_url": None}
        for number, url in enumerate(filter(None, conf.green_controller.cell_transport_urls), 1):
            urls[f"[green_controller] cell_transport_urls number {number}"] = url
        # A login of its own, so that these calls never hold up the leader's.
        gateway = open_gateway(conf)
        projects_on = partial(tenancy.projects_on, gateway) if gateway else None
        cells: set[str] = set()
        self._listeners = [_listener(conf, database, *one, cells, projects_on) for one in urls.items()]

    def start(self) -> None:
        start_all(self._listeners)

    def stop(self) -> None:
        stop_all(self._listeners)


def cell_name(url: oslo_messaging.TransportURL) -> str:
    """The same whatever the credentials, and the order in which a cluster's members are listed."""
    members = {f"{(host.hostname or '').lower()}:{host.port or AMQP_PORT}" for host in url.hosts}
    return f"{','.join(sorted(members))}/{(url.virtual_host or '').removeprefix('/')}"


def _listener(
    conf: cfg.ConfigOpts,
    database: Database,
    name: str,
    url: str | None,
    cells: set[str],
    projects_on: ProjectsOn | None,
) -> Listener:
    """Adds its own cell to `cells`, which all the listeners share."""
    try:
        transport = oslo_messaging.get_rpc_transport(conf, url)
        cell = cell_name(oslo_messaging.TransportURL.parse(conf, url))
    except (oslo_messaging.MessagingException, cfg.Error, ValueError):
        # The library's message would repeat the URL, with its password.
        raise GreenError(f"{name} is not a usable transport URL") from None
    cells.add(cell)
    settings = conf.green_controller
    reports = ReportEndpoint(
        database,
        settings.refit_interval_s,
        cell=cell,
        carbon_g_per_kwh=settings.carbon_g_per_kwh,
        cells=cells,
        projects_on=projects_on,
    )
    endpoints = [reports, DecisionEndpoint(database, wants_cells=bool(conf.green_prometheus.url))]
    target = rpc.target(SERVER)
    return Listener(name, lambda: oslo_messaging.get_rpc_server(transport, target, endpoints))
