"""The thread that runs the cycle for as long as this controller leads."""

import functools
import logging
import os
import shlex
import socket
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import oslo_messaging
from oslo_config import cfg

from nova_green import conf as options
from nova_green import rpc
from nova_green.controller.bookings.task import BookingTask
from nova_green.controller.cloud.agents import AgentApi
from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.job_servers import JobServerClient
from nova_green.controller.cloud.notifications import QUEUE, FailedBuilds
from nova_green.controller.cloud.servers import ShelveClient
from nova_green.controller.cycle import Cycle
from nova_green.controller.jobs.task import JobTask, open_policies
from nova_green.controller.leader import Leadership, check_url, cloud_lock_url, machine_lock_url
from nova_green.controller.pools.members import MemberManager
from nova_green.controller.pools.metrics import PoolMetrics
from nova_green.controller.pools.task import PoolTask
from nova_green.controller.rpc.holds import HoldEndpoint
from nova_green.controller.rpc.listener import Listener, stop_all
from nova_green.controller.rpc.service import SERVER
from nova_green.controller.site.service import SiteService
from nova_green.controller.sleep.bmc_poller import BmcPoller
from nova_green.controller.sleep.hooks import run_hooks
from nova_green.controller.state.site_link import SiteLink
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.threads import TaskThreads, log_and_continue
from nova_green.core.migration.time_windows import parse_windows
from nova_green.db.database import Database
from nova_green.drivers.power.inventory import load_inventory
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

STOP_WAIT_S = 5.0
# However many builds fail, cycles are at least this far apart.
MIN_PAUSE_S = 1.0
DATABASE_PATIENCE_S = 1.0
CHECKED = options.activation, options.consolidation, options.jobs, options.pools


class LeaderService:
    def __init__(self, conf: cfg.ConfigOpts, database: Database, gateway: Gateway) -> None:
        options.register(conf, *CHECKED, options.controller, options.site, options.nova)
        self._conf, self._database, self._gateway = conf, database, gateway
        self._options = settings = conf.green_activation
        _check(conf)
        self._bmcs = load_inventory(Path(settings.inventory)) if settings.inventory else {}
        self._sites = SiteService(conf, database)
        self._job_policies = open_policies(conf.green_jobs, settings.interval_s)
        lock_url = settings.coordination_url or _default_lock_url(conf)
        old_url = None if settings.coordination_url else machine_lock_url()
        check_url(lock_url)
        self._leadership = Leadership(database, lock_url, 5 * settings.interval_s, time.time, old_url)
        self._bmc_poller = BmcPoller(
            database, self._bmcs, settings.sensor_interval_s, lambda: self._leadership.token is not None
        )
        self._due, self._stopping = threading.Event(), threading.Event()
        self._failed_builds = FailedBuilds(self._on_failed_build, gateway.last_move)
        self._threads = TaskThreads()
        self._token: str | None = None
        self._links: Sequence[SiteLink] = ()
        self._cycle: Cycle | None = None
        self._listeners: list[Listener] = []
        self._thread = threading.Thread(target=self._run, name="leader", daemon=True)

    def start(self) -> None:
        self._thread.start()
        if self._options.sensor_interval_s:
            self._bmc_poller.start()

    def stop(self) -> None:
        """Steps under way are abandoned, as a kill would. Sleeping hosts stay asleep."""
        # First, as the next leader must not find its cooling overruled.
        self._sites.stop()
        self._stopping.set()
        self._due.set()
        self._bmc_poller.stop()
        self._thread.join(STOP_WAIT_S)
        # BMCs have few session slots, and keep an abandoned one for a long time.
        closers = [threading.Thread(target=bmc.close, daemon=True) for bmc in self._bmcs.values()]
        for closer in closers:
            closer.start()
        deadline_s = time.monotonic() + STOP_WAIT_S
        for closer in closers:
            closer.join(max(deadline_s - time.monotonic(), 0))

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._due.clear()
            with log_and_continue("The cycle"):
                self._follow(self._leadership.check())
                if self._cycle and self._token:
                    self._cycle.run()
            pause_s = min(MIN_PAUSE_S, self._options.interval_s)
            self._stopping.wait(pause_s)
            self._due.wait(self._options.interval_s - pause_s)
        if self._cycle:
            self._cycle.urgent_path.stop()
        self._leadership.resign()

    def _follow(self, token: str | None) -> None:
        if token != self._token:
            self._links, self._token = self._sites.follow(token), token
        if token and token != (self._cycle and self._cycle.store.token):
            self._lead(token)
        elif not token and not self._leadership.may_still_lead:
            self._stop_leading()

    def _lead(self, token: str) -> None:
        store = LeaderStore(self._database, token, DATABASE_PATIENCE_S)
        servers = JobServerClient(self._gateway)
        jobs = JobTask(store, servers, self._links, self._job_policies, self._conf, time.time)
        tasks = BookingTask(store, self._options), jobs, self._pool_task(store)
        name = f"{socket.gethostname()}:{os.getpid()}"
        peers = (self._gateway, self._bmcs, self._conf, self._failed_builds, self._threads)
        agents = AgentApi(self._gateway.session, **self._gateway.where)
        cycle = Cycle(name, store, *peers, time.time, run_hooks, self._links, tasks, agents.switch_is_down)
        if self._cycle:
            store.inherit(self._cycle.store)
        self._stop_leading()
        self._cycle = cycle
        threading.Thread(target=cycle.urgent_path.run, name="urgent wakes", daemon=True).start()
        # Only the leader listens: a queue gives each message to one of its consumers.
        holds = HoldEndpoint(cycle.urgent_path.held_requests)
        for number, url in enumerate([None, *filter(None, self._conf.green_controller.cell_transport_urls)]):
            where = f"cell transport {number}" if url else "the default transport"
            self._listeners += [
                Listener(f"{where} for held requests", functools.partial(self._hold_server, url, holds)),
                Listener(f"{where} for notifications", functools.partial(self._notification_server, url)),
            ]
        for listener in self._listeners:
            listener.start()

    def _stop_leading(self) -> None:
        stop_all(self._listeners)
        if self._cycle:
            self._cycle.urgent_path.stop()
        self._cycle, self._listeners = None, []

    def _on_failed_build(self) -> None:
        if cycle := self._cycle:
            cycle.urgent_path.hurry()
        self._due.set()

    def _hold_server(self, url: str | None, endpoint: HoldEndpoint) -> object:
        transport = oslo_messaging.get_rpc_transport(self._conf, url)
        return oslo_messaging.get_rpc_server(transport, rpc.leader_target(SERVER), [endpoint])

    def _pool_task(self, store: LeaderStore) -> PoolTask:
        settings = self._conf.green_pools
        members = MemberManager(store, ShelveClient(self._gateway), time.time)
        metrics = PoolMetrics(Path(settings.source_dir), TaskThreads(), time.time)
        return PoolTask(store, members, metrics, settings, time.time, np.random.default_rng())

    def _notification_server(self, url: str | None) -> object:
        transport = oslo_messaging.get_notification_transport(self._conf, url)
        exchange, topics = self._options.notification_exchange, self._options.notification_topics
        targets = [oslo_messaging.Target(exchange=exchange, topic=topic) for topic in topics]
        return oslo_messaging.get_notification_listener(transport, targets, [self._failed_builds], pool=QUEUE)


def _default_lock_url(conf: cfg.ConfigOpts) -> str:
    credentials = conf[conf.green_nova.auth_section or options.nova.GROUP.name]
    return cloud_lock_url(getattr(credentials, "auth_url", None) or "", conf.green_nova.region_name or "")


def _check(conf: cfg.ConfigOpts) -> None:
    """Read every option now, so that a bad one stops the program and not a sleep halfway."""
    options.require(conf, *CHECKED)
    settings, moving = conf.green_activation, conf.green_consolidation
    for name in ("before_sleep_command", "after_wake_command"):
        try:
            [shlex.split(command) for command in settings[name]]
        except ValueError as error:
            raise GreenError(f"[green_activation] {name}: {error}") from error
    if settings.mode == "act" and not settings.inventory:
        raise GreenError("[green_activation] mode = act needs an inventory")
    if moving.mode == "act" and settings.mode != "act":
        raise GreenError("[green_consolidation] mode = act needs [green_activation] mode = act")
    try:
        ZoneInfo(moving.time_zone)
        parse_windows(moving.windows)
    except (KeyError, OSError, ValueError) as error:
        raise GreenError(f"[green_consolidation] windows or time_zone: {error}") from error
