"""The whole cloud: how it starts, and what a test can do to it."""

import contextlib
import json
import shlex
import sys
import time
from concurrent import futures

from nova_green import rpc, stats
from tests.cloud.harness.backends import Broker, Databases
from tests.cloud.harness.clients import Admin, User
from tests.cloud.harness.hosts import LAYOUT, Host
from tests.cloud.harness.openstack import (
    API_VHOST,
    CELLS,
    DATABASES,
    REGION,
    SCHEDULER_WORKERS,
    OpenStack,
    answers,
)
from tests.cloud.harness.processes import LOOPBACK, environment, wait_until
from tests.cloud.harness.site import BIN, Site

GREEN_DATABASE = "nova_green"
CONTROLLER_TEMPLATE = "controller-template"
CONTROLLER_IMPORTS = """
import nova_green.controller.service, jsonschema, keystoneauth1.loading, pyghmi.ipmi.command, pymysql, sushy
"""
CLI_TEMPLATE = "cli-template"
# None of our modules, which each command must load by itself.
CLI_IMPORTS = """
import cliff.app, cliff.lister, cliff.show, dateutil.parser, jsonschema, keystoneauth1.loading, numpy
import openstack.config, oslo_config.cfg, yaml
"""


class Cloud:
    """Use as a context manager. `services` holds every long-running process by name."""

    def __init__(self, make_host=Host, host_names=LAYOUT, more_databases=(), service_down_time_s=10):
        self.site = Site()
        self.services = self.site.services
        self.broker = Broker(self.site, (API_VHOST, *CELLS))
        self.databases = Databases(self.site, (*DATABASES, GREEN_DATABASE, *more_databases))
        self.openstack = OpenStack(self.site, self.broker, self.databases, service_down_time_s)
        self.hosts = {name: make_host(self.site, self.broker, self.openstack, name) for name in host_names}
        self.controllers = {}
        self.refit_interval_s = 2  # of the controllers that start from now on
        self._api_port = self.site.port()
        self.api_url = f"http://{LOOPBACK}:{self._api_port}"
        self.inventory = self.write_inventory()
        self.admin = Admin(self.openstack.credentials())
        self.member = User(self.openstack.credentials("member", "demo"))

    def __enter__(self):
        _run_steps(self._steps(), abort=self.site.close)
        self.site.remember_configs()
        return self

    def __exit__(self, *exception):
        self.site.close()

    def controller_config(self, name="controller"):
        return {
            "DEFAULT": {"host": name, "transport_url": self.broker.url(API_VHOST)},
            "green_controller": {
                "cell_transport_urls": [self.broker.url(cell) for cell in CELLS],
                "refit_interval_s": self.refit_interval_s,
            },
            "green_database": {"connection": self.databases.url(GREEN_DATABASE)},
            "green_nova": self.openstack.auth_section,
            # The default lock is the machine's, and would be shared with a cloud that runs beside this one.
            "green_activation": {
                "inventory": self.inventory,
                "coordination_url": f"file://{self.site.state}/lock",
            },
        }

    def write_inventory(self, name="inventory", **bmcs):
        """Write an inventory and return its path. A keyword gives a host another's BMC, or None."""
        password_file = self.site.write("etc/bmc-password", self.site.password)
        lines = ["version = 1", "[defaults]", f'password_file = "{password_file}"', "timeout_s = 5"]
        for host, bmc in ({host.name: host.bmc for host in self.hosts.values()} | bmcs).items():
            if bmc:
                lines += [f'[hosts."{host}"]', f'driver = "{bmc.protocol}"']
                lines += [f'address = "{bmc.url}"', f'username = "{bmc.username}"']
        return self.site.write(f"etc/{name}.toml", "\n".join(lines) + "\n")

    def start_api(self):
        config = {
            "green_api": {"bind_port": self._api_port},
            "green_database": {"connection": self.databases.url(GREEN_DATABASE)},
        }
        path = self.site.write_config("green-api", config, self.openstack.authtoken_config)
        argv = (BIN / "nova-green-api", "--config-file", path)
        self.site.service("green-api", *argv, ready=lambda: answers(self.api_url)).restart()

    def run_cli(self, *words, env=None):
        """Run `nova-green WORDS -f json`, as the admin unless `env` has other OS_* variables."""
        argv = (BIN / "nova-green", *map(str, words), "-f", "json")
        env = environment() | (self.admin.environment if env is None else env)
        return self.site.run_forked(CLI_TEMPLATE, *argv, env=env, timeout_s=240)

    def cli(self, *words, env=None):
        """The result of a command that must succeed."""
        done = self.run_cli(*words, env=env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def start_controller(self, config=None, name="controller", template=CONTROLLER_TEMPLATE):
        """Start a controller afresh, with `config` on top. Another name runs beside the first."""
        path = self.site.write_config(name, self.controller_config(name), config or {})
        argv = (BIN / "nova-green-controller", "--config-file", path)
        service = self.controllers[name] = self.site.service(
            name, *argv, ready=lambda: self._controller_listens(name), template=template
        )
        service.restart()
        return service

    def start_scheduler(self, config=None):
        self.openstack.start_scheduler(config)
        return self.services["scheduler"]

    @contextlib.contextmanager
    def second_scheduler(self, config):
        self.openstack.start_scheduler({"DEFAULT": {"host": "second"}} | config, "second")
        try:
            yield self.services["second"]
        finally:
            self.services.pop("second").kill()
            wait_until(
                lambda: self.broker.consumers(API_VHOST, "scheduler") == SCHEDULER_WORKERS, "it to be gone"
            )
            self.databases.query("cell0", "DELETE FROM services WHERE host = 'second'")

    def host_stats(self, host):
        """The `stats` of a host's compute node, which the scheduler reads and no API shows."""
        sql = "SELECT stats FROM compute_nodes WHERE host = %s AND deleted = 0"
        [(text,)] = self.databases.query(host.cell, sql, host.name)
        return json.loads(text)

    def wait_load(self, check, what, *hosts, timeout_s=60):
        """Wait until each host publishes a load whose share passes `check`."""

        def publishes(host):
            load = stats.read_load(self.host_stats(host))
            return load and check(load.share)

        wait_until(lambda: all(map(publishes, hosts)), f"{hosts} to publish {what}", timeout_s)

    def learn_curves(self):
        """Take the empty hosts through all loads, until each publishes its model's curve and no load."""
        hosts = self.hosts.values()

        def has_curve(host):
            curve = stats.read_curve(self.host_stats(host))
            return curve and host.is_true_curve(curve.power_w)

        def sweep():
            for share in (1.0, 0.8, 0.6, 0.4, 0.2, 0):
                for host in hosts:
                    host.set_extra_load(share)
                time.sleep(1.2)

        # On a busy machine, one sweep may give a host too few samples.
        wait_until(
            lambda: all(map(has_curve, hosts)) or sweep(),
            "every host to publish its true curve",
            timeout_s=60,
        )
        self.wait_load(lambda share: share == 0, "no load", *hosts, timeout_s=30)

    def wait_state(self, host, state):
        """Wait until Nova calls a host `up` or `down`."""
        wait_until(
            lambda: self.admin.compute_services()[host.name].state == state,
            f"{host} to be {state}",
            interval_s=0.5,
        )

    def expire_heartbeat(self, host):
        """Have Nova call a stopped host down now, instead of after its time of silence."""
        sql = "UPDATE services SET last_seen_up = '2000-01-01' WHERE host = %s"
        self.databases.query(host.cell, sql, host.name)

    def write_credentials(self):
        """Write an openrc for the admin and a clouds.yaml for both users, and return their paths."""
        exports = [f"export {key}={shlex.quote(value)}\n" for key, value in self.admin.environment.items()]
        users = {"admin": self.admin, "member": self.member}
        clouds = {name: {"auth": user.credentials, "region_name": REGION} for name, user in users.items()}
        # JSON is YAML.
        return (
            self.site.write("openrc", "".join(exports)),
            self.site.write("clouds.yaml", json.dumps({"clouds": clouds}, indent=2)),
        )

    def reset(self, start_controller=True, stock_scheduler=False):
        """Undo what a test did to servers, aggregates, services and hosts. The learned curves stay."""
        for name in self.controllers.keys() - {"controller"}:
            self.controllers.pop(name)
            self.services.pop(name).kill()
        # A controller with a test's settings might act on the cloud while it is being tidied.
        customised = [name for name in self.services if self.site.config_changed(name)]
        for name in customised:
            self.services[name].kill()
            self.site.restore_config(name)
        for host in self.hosts.values():
            # One that is shutting down still counts as running.
            if any(record["action"] == "soft" for record in host.power_log()[-1:]):
                host.service.kill()
            host.reset()
        stopped = [service for service in self.services.values() if not service.running]
        if not start_controller:
            self.services["controller"].kill()
            stopped = [service for service in stopped if service.name != "controller"]
        for service in stopped:
            service.spawn()
        for service in stopped:
            service.wait_ready()
        if stock_scheduler != self.openstack.stock_scheduler:
            self.openstack.stock_scheduler = stock_scheduler
            self.start_scheduler()
            # Or the last scheduler's reports would say for a while that requests are held.
            self.databases.query(GREEN_DATABASE, "DELETE FROM workers")
        self._reset_nova()
        if start_controller:
            # What an acting controller last told the hosts would steer the weigher in the next test.
            wait_until(
                lambda: not any(stats.SLEEP_KEY in self.host_stats(host) for host in self.hosts.values()),
                "every host to hear from a controller that only advises",
                timeout_s=120,
                interval_s=0.3,
            )

    def _reset_nova(self):
        nova = self.admin.nova
        for name, service in self.admin.compute_services().items():
            if service.forced_down:
                nova.services.force_down(service.id, False)
            if service.state != "up":
                self.wait_state(self.hosts[name], "up")
            if service.status != "enabled":
                nova.services.enable(service.id)
        self.admin.delete(*self.admin.servers(detailed=False))
        for aggregate in nova.aggregates.list():
            for name in aggregate.hosts:
                aggregate.remove_host(name)
            aggregate.delete()

    def _controller_listens(self, name):
        others = sum(service.running for service in self.controllers.values() if service.name != name)
        return all((self.broker.consumers(cell, rpc.TOPIC) or 0) > others for cell in CELLS)

    def _steps(self):
        """Each step's name, action and the steps it needs, which come before it."""
        stack, hosts = self.openstack, self.hosts.values()
        control_needs = ("broker", "cells", "placement", "catalogue", "nova-template")
        yield "databases", self.databases.start, ()
        yield "broker", self.broker.start, ()
        yield "nova-template", stack.start_template, ()
        yield (
            "controller-template",
            lambda: self.site.start_template(CONTROLLER_TEMPLATE, CONTROLLER_IMPORTS),
            (),
        )
        yield "cli-template", lambda: self.site.start_template(CLI_TEMPLATE, CLI_IMPORTS), ()
        yield "neutron", stack.start_neutron, ()
        yield "BMCs", lambda: [host.bmc.service.start() for host in hosts], ()
        yield "cells", stack.create_cells, ("databases",)
        yield "keystone", stack.start_keystone, ("databases",)
        yield "placement", stack.start_placement, ("databases",)
        yield "glance", stack.start_glance, ("databases",)
        yield "catalogue", self._fill_keystone, ("keystone",)
        # The first does its own imports, as their order matters.
        yield "controller", lambda: self.start_controller(template=None), ("databases", "broker")
        yield "green-api", self.start_api, ("databases",)
        for cell in CELLS:
            yield cell, lambda cell=cell: stack.start_conductor(cell), control_needs
        yield "super-conductor", stack.start_conductor, control_needs
        yield "scheduler", self.start_scheduler, control_needs
        yield "nova-api", stack.start_nova_api, ("broker", "cells")
        yield "image", self.admin.add_image, ("glance", "catalogue")
        yield "flavors", self.admin.add_flavors, ("nova-api", "catalogue")
        for host in hosts:
            yield host.name, lambda host=host: self._start_host(host), (host.cell,)

    def _fill_keystone(self):
        for service_type, url in (self.openstack.endpoints | {"nova-green": self.api_url}).items():
            self.admin.add_endpoint(service_type, url, REGION)
        self.admin.add_member(self.member.credentials)
        # Nova and Neutron log in as the admin, and Neutron lets only this role bind a port.
        self.admin.grant("service", self.admin.session.get_user_id(), self.admin.session.get_project_id())
        # The catalogue comes with the token.
        self.admin.session.invalidate()

    def _start_host(self, host):
        host.service.start()
        self.openstack.map_host(host.name, host.cell)


def _run_steps(steps, abort):
    """Run each step as soon as those it needs are done."""
    steps, started_s, results = list(steps), time.monotonic(), {}

    def run(name, action, needs):
        for need in needs:
            results[need].result()
        action()
        print(f"{time.monotonic() - started_s:5.1f} s  {name} ready", file=sys.stderr)

    with futures.ThreadPoolExecutor(len(steps)) as pool:
        try:
            for step in steps:
                results[step[0]] = pool.submit(run, *step)
            for result in futures.as_completed(results.values()):
                result.result()
        except BaseException:
            # Before leaving the pool, which would wait for the other steps.
            abort()
            raise
