"""The thread that runs the cycle for as long as this controller leads."""

import functools
import logging
import os
import socket
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import oslo_messaging
from oslo_config import cfg

from nova_green import conf as options
from nova_green import rpc
from nova_green.conf.mistakes import refuse, value_mistakes
from nova_green.conf.reloading import Name, ServiceConfig, listed
from nova_green.controller.accounts.task import AccountsTask
from nova_green.controller.agentless.task import AgentlessTask
from nova_green.controller.bmcs import LiveBmcs
from nova_green.controller.bookings.task import BookingTask
from nova_green.controller.cloud.agents import AgentApi
from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.job_servers import JobServerClient
from nova_green.controller.cloud.notifications import QUEUE, FailedBuilds
from nova_green.controller.cloud.servers import ShelveClient
from nova_green.controller.config_checks import option_mistakes
from nova_green.controller.cycle import Cycle
from nova_green.controller.inventory_names import InventoryCheck, some
from nova_green.controller.jobs.task import JobTask, open_policies
from nova_green.controller.leader import Leadership, check_url, cloud_lock_url, machine_lock_url
from nova_green.controller.pools.members import MemberManager
from nova_green.controller.pools.metrics import PoolMetrics
from nova_green.controller.pools.task import PoolTask
from nova_green.controller.rpc.holds import HoldEndpoint
from nova_green.controller.rpc.listener import Listener, stop_all
from nova_green.controller.rpc.service import SERVER
from nova_green.controller.site.service import Sites, SiteService, read_sites
from nova_green.controller.sleep.bmc_poller import BmcPoller
from nova_green.controller.sleep.hooks import run_hooks
from nova_green.controller.state.clock import PROCESS_CLOCK
from nova_green.controller.state.site_link import SiteLink
from nova_green.controller.state.store import LeaderStore
from nova_green.controller.tasks.threads import TaskThreads, log_and_continue
from nova_green.core.records import Phase
from nova_green.db.database import DATABASE_ERRORS, Database
from nova_green.db.hosts import load_records
from nova_green.db.notices import CONFIGURATION, Notice
from nova_green.drivers.power.inventory import Inventory, load_inventory
from nova_green.errors import GreenError
from nova_green.prometheus.live import open_source

LOG = logging.getLogger(__name__)

STOP_WAIT_S = 5.0
# However many builds fail, cycles are at least this far apart.
MIN_PAUSE_S = 1.0
DATABASE_PATIENCE_S = 1.0
CHECKED = options.activation, options.consolidation, options.jobs, options.pools
# A task keeps a copy of each of these options when it is made. It reads the others whenever it needs them.
COPIED_BY_TASKS = {
    "green_activation": ("burst_history_h", "min_awake_hosts", "sleep_w"),
    "green_consolidation": (
        *("windows", "time_zone", "shared_storage"),
        *("move_timeout_s", "move_timeout_s_per_gb"),
    ),
    "green_jobs": ("queue_policy", "routing_policy", "settle_s", "console_interval_s", "result_timeout_s"),
    "green_pools": ("mode", "source_dir"),
}


class _Waiting(NamedTuple):
    """The part of a reload that needs new tasks."""

    fresh: cfg.ConfigOpts
    options: set[Name]
    sites: Sites | None


class LeaderService:
    def __init__(self, conf: cfg.ConfigOpts, database: Database, gateway: Gateway) -> None:
        options.register(conf, *CHECKED, options.controller, options.site, options.nova, options.prometheus)
        self._conf, self._database, self._gateway = conf, database, gateway
        self._options = settings = conf.green_activation
        # Now, so that a bad option stops the program and not a sleep halfway.
        refuse(value_mistakes(conf, *CHECKED))
        refuse(option_mistakes(conf))
        self._prometheus = open_source(conf)
        self._agentless: AgentlessTask | None = None
        self._bmcs = LiveBmcs(_inventory(conf))
        self._sites = SiteService(conf, database)
        self._job_policies = open_policies(conf.green_jobs, settings.interval_s)
        lock_url = settings.coordination_url or _default_lock_url(conf)
        old_url = None if settings.coordination_url else machine_lock_url()
        check_url(lock_url)
        self._leadership = Leadership(database, lock_url, 5 * settings.interval_s, time.time, old_url)
        self._bmc_poller = self._new_poller()
        self._between_cycles = threading.Lock()
        self._waiting: _Waiting | None = None
        self._inventory_check: InventoryCheck | None = None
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
        self._bmcs.close(STOP_WAIT_S)

    def reload(self, fresh: cfg.ConfigOpts, changes: set[Name]) -> None:
        """Put checked settings in force between two cycles. If this raises, nothing has changed."""
        assert isinstance(self._conf, ServiceConfig)
        inventory, sites = _inventory(fresh), read_sites(fresh)
        with self._between_cycles:
            if hosts := self._bmcs.changed_in(inventory):
                self._bmcs.replace(inventory, self._not_awake())
                self._restart_poller()
                LOG.info("Reloaded the inventory, in which these hosts have changed: %s", some(hosts))
            later = {(group, option) for group, option in changes if option in COPIED_BY_TASKS.get(group, ())}
            self._conf.put_in_force(fresh, changes - later)
            new_sites = None if sites.content == self._sites.in_force.content else sites
            self._waiting = _Waiting(fresh, later, new_sites) if later or new_sites else None
        self._due.set()

    def notices(self) -> list[Notice]:
        found = list(check.notices) if (check := self._inventory_check) else []
        if agentless := self._agentless:
            found += agentless.notices
        if waiting := self._waiting:
            what = ", ".join(filter(None, (listed(waiting.options), waiting.sites and "the site file")))
            found.append(Notice(CONFIGURATION, f"until no request waits for a host, these stay old: {what}"))
        return found

    def _not_awake(self) -> set[str]:
        store = self._cycle and self._cycle.store
        try:
            records = store.records.copy() if store and store.loaded else load_records(self._database)
        except DATABASE_ERRORS:
            raise GreenError("the inventory cannot change while the database does not answer") from None
        urgent = store.urgent if store else ()
        return {*urgent, *(host for host, record in records.items() if record.phase != Phase.AWAKE)}

    def _new_poller(self) -> BmcPoller:
        interval_s = self._options.sensor_interval_s
        return BmcPoller(self._database, self._bmcs, interval_s, lambda: self._leadership.token is not None)

    def _restart_poller(self) -> None:
        self._bmc_poller.stop()
        self._bmc_poller = self._new_poller()
        if self._options.sensor_interval_s and not self._stopping.is_set():
            self._bmc_poller.start()

    def _finish_reload(self) -> None:
        """Tasks are made anew, with the same lead. Held requests and urgent wakes live in the old ones."""
        waiting, store = self._waiting, self._cycle and self._cycle.store
        # New tasks could wake no host until they have read the database.
        is_needed = store and (store.held_requests or store.urgent or not (store.online and self._token))
        if not waiting or is_needed or not isinstance(self._conf, ServiceConfig):
            return
        self._conf.put_in_force(waiting.fresh, waiting.options)
        self._job_policies = open_policies(self._conf.green_jobs, self._options.interval_s)
        if waiting.sites:
            self._sites.replace(waiting.sites)
            self._links = self._sites.follow(self._token)
        if self._token:
            self._lead(self._token)
        self._waiting = None
        LOG.info("All reloaded settings are now in force")

    def _run_cycle(self) -> None:
        self._follow(self._leadership.check())
        with log_and_continue("The reload"):
            self._finish_reload()
        told = self._inventory_check.notices if self._inventory_check else []
        if self._cycle and self._token:
            self._cycle.run()
        for notice in self._inventory_check.notices if self._inventory_check else []:
            if notice not in told:
                LOG.warning("Check the inventory: %s", notice.text)
        self._bmcs.close_retired({*self._threads.busy(), *(self._cycle.store.urgent if self._cycle else ())})

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._due.clear()
            with self._between_cycles, log_and_continue("The cycle"):
                self._run_cycle()
            pause_s = min(MIN_PAUSE_S, self._options.interval_s)
            self._stopping.wait(pause_s)
            self._due.wait(self._options.interval_s - pause_s)
        if self._cycle:
            self._cycle.urgent_path.stop()
        PROCESS_CLOCK.leaders = None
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
        check, accounts = InventoryCheck(store, self._bmcs, self._options), AccountsTask(store, self._options)
        source = self._prometheus
        agentless = AgentlessTask(store, self._gateway, source, self._conf) if source else None
        tasks = [BookingTask(store, self._options), jobs, self._pool_task(store), check, accounts]
        tasks += [agentless] if agentless else []
        name = f"{socket.gethostname()}:{os.getpid()}"
        peers = (self._gateway, self._bmcs, self._conf, self._failed_builds, self._threads)
        agents = AgentApi(self._gateway.session, **self._gateway.where)
        cycle = Cycle(name, store, *peers, time.time, run_hooks, self._links, tasks, agents.switch_is_down)
        if self._cycle:
            store.inherit(self._cycle.store)
        self._stop_leading()
        self._cycle, self._inventory_check, self._agentless = cycle, check, agentless
        PROCESS_CLOCK.leaders = store.clock
        self._failed_builds.begin_listening()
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
        self._cycle, self._inventory_check, self._agentless, self._listeners = None, None, None, []
        PROCESS_CLOCK.leaders = None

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
        metrics = PoolMetrics(Path(settings.source_dir), TaskThreads(), store.steady(time.time))
        return PoolTask(store, members, metrics, settings, time.time, np.random.default_rng())

    def _notification_server(self, url: str | None) -> object:
        transport = oslo_messaging.get_notification_transport(self._conf, url)
        exchange, topics = self._options.notification_exchange, self._options.notification_topics
        targets = [oslo_messaging.Target(exchange=exchange, topic=topic) for topic in topics]
        return oslo_messaging.get_notification_listener(transport, targets, [self._failed_builds], pool=QUEUE)


def _default_lock_url(conf: cfg.ConfigOpts) -> str:
    credentials = conf[conf.green_nova.auth_section or options.nova.GROUP.name]
    return cloud_lock_url(getattr(credentials, "auth_url", None) or "", conf.green_nova.region_name or "")


def _inventory(conf: cfg.ConfigOpts) -> Inventory:
    path = conf.green_activation.inventory
    return load_inventory(Path(path)) if path else Inventory()
