"""The stock services: keystone, Placement, glance, a neutron stub, and Nova's control plane."""

import os
import sys
from importlib import resources
from pathlib import Path

import requests

from tests.cloud.harness.processes import LOOPBACK
from tests.cloud.harness.site import BIN, PROGRAMS, merged, program

API_VHOST = "api"
CELLS = ("cell1", "cell2")
DATABASES = ("keystone", "placement", "glance", "nova_api", "cell0", *CELLS)
NOVA_TEMPLATE = "nova-template"
# The compute manager fixes the intervals of its periodic tasks as it is imported, which must therefore
# follow the reading of nova.conf. Only the modules that it imports are kept.
NOVA_IMPORTS = """
import sys, nova.cmd.compute, nova.compute.manager, nova.conductor.manager, nova.virt.fake
del sys.modules["nova.compute.manager"], nova.compute.manager
"""
REGION = "RegionOne"
SCHEDULER_WORKERS = 2

DOCUMENTED_NOVA_CONF = resources.files("nova_green.demo") / "nova.conf"
PASTE_FILES = Path(sys.prefix, "etc")
# Nova 32 would otherwise use eventlet, which hangs under gunicorn's threads.
THREADS = {"OS_NOVA_DISABLE_EVENTLET_PATCHING": "1"}
# Even at a limit of 100%, GreenFilter can pass over a host that a request would just fill.
NO_LOAD_FILTER = {"filter_scheduler": {"enabled_filters": "ComputeFilter"}}


def answers(url):
    with requests.Session() as session:
        session.trust_env = False
        try:
            return session.get(url, timeout=1).status_code < 500
        except requests.RequestException:
            return False


class OpenStack:
    """Each `start_` method returns once its service is ready."""

    def __init__(self, site, broker, databases, service_down_time_s):
        self._site, self._broker, self._databases = site, broker, databases
        self._service_down_time_s = service_down_time_s
        self.stock_scheduler = False  # which of the two the next start runs
        self._ports = {
            name: site.port() for name in ("keystone", "placement", "glance", "neutron", "nova-api")
        }
        self.auth_url = self._url("keystone") + "/v3"
        self.endpoints = {
            "compute": self._url("nova-api") + "/v2.1",
            "image": self._url("glance"),
            "network": self._url("neutron"),
            "placement": self._url("placement"),
        }

    def credentials(self, user="admin", project="admin"):
        return {
            "auth_url": self.auth_url,
            "username": user,
            "password": self._site.password,
            "project_name": project,
            "user_domain_id": "default",
            "project_domain_id": "default",
        }

    @property
    def auth_section(self):
        """The options with which a service logs in."""
        return {"auth_type": "password", **self.credentials()}

    @property
    def authtoken_config(self):
        options = {"www_authenticate_uri": self.auth_url, "service_token_roles": "admin"}
        return {"keystone_authtoken": self.auth_section | options}

    def nova_config(self, vhost):
        """What every Nova service needs. As in devstack, all notifications go to the API level's vhost."""
        return {
            "DEFAULT": {
                "transport_url": self._broker.url(vhost),
                "my_ip": LOOPBACK,
                "state_path": self._site.state,
                "report_interval": 3,
                "service_down_time": self._service_down_time_s,
                "periodic_fuzzy_delay": 0,
            },
            # A compute host in a cell has no message path to the scheduler.
            "filter_scheduler": {"track_instance_changes": False},
            "neutron": self.auth_section,
            "notifications": {"notification_format": "versioned"},
            "oslo_concurrency": {"lock_path": "$state_path/lock"},
            "oslo_messaging_notifications": {
                "driver": "messagingv2",
                "transport_url": self._broker.url(API_VHOST),
            },
            "placement": self.auth_section,
            "vnc": {"enabled": False},
        }

    def start_template(self):
        """With none of our modules, which Nova must load by itself."""
        self._site.start_template(NOVA_TEMPLATE, NOVA_IMPORTS)

    def start_keystone(self):
        keys = {"key_repository": self._site.state / "fernet"}
        config = {
            "cache": {"enabled": True, "backend": "oslo_cache.dict"},
            "credential": keys,
            "database": {"connection": self._databases.url("keystone")},
            "fernet_receipts": keys,
            "fernet_tokens": keys,
            "identity": {"password_hash_rounds": 4},
            "token": {"expiration": 86400},
        }
        self._manage(
            "keystone",
            self._site.write_config("keystone", config),
            "db_sync",
            f"fernet_setup --keystone-user {os.getuid()} --keystone-group {os.getgid()}",
            f"bootstrap --bootstrap-region-id {REGION} --bootstrap-public-url {self.auth_url} "
            f"--bootstrap-internal-url {self.auth_url}",
            env={"OS_BOOTSTRAP_PASSWORD": self._site.password},
        )
        self.serve("keystone", "keystone()")

    def start_placement(self):
        config = {
            "placement_database": {"connection": self._databases.url("placement"), "sync_on_startup": True},
        }
        self._site.write_config("placement", config, self.authtoken_config)
        self.serve("placement", "load('placement.wsgi.api')")

    def start_glance(self):
        stores = ("local", "os_glance_staging_store", "os_glance_tasks_store")
        config = {
            "DEFAULT": {"enabled_backends": "local:file", "transport_url": self._broker.url(API_VHOST)},
            "database": {"connection": self._databases.url("glance")},
            "glance_store": {"default_backend": "local"},
            "paste_deploy": {
                "flavor": "keystone",
                "config_file": PASTE_FILES / "glance/glance-api-paste.ini",
            },
            **{store: {"filesystem_store_datadir": self._site.state / "glance" / store} for store in stores},
        }
        self._manage(
            "glance", self._site.write_config("glance-api", config, self.authtoken_config), "db_sync"
        )
        self.serve("glance", "load('glance.wsgi.api')")

    def start_neutron(self):
        self.serve("neutron", "neutron")

    def create_cells(self):
        """Migrate one cell database and copy it, since the migrations are most of the cost."""
        url = self._databases.url
        self._manage(
            "nova",
            self._site.write_config("nova", self._control_config(API_VHOST, "cell0")),
            "api_db sync",
            "db sync --local_cell",
            f"cell_v2 map_cell0 --database_connection {url('cell0')}",
            *(
                f"cell_v2 create_cell --name {cell} --database_connection {url(cell)} "
                f"--transport-url {self._broker.url(cell)}"
                for cell in CELLS
            ),
            env=THREADS,
        )
        for cell in CELLS:
            self._databases.clone("cell0", cell)

    def map_host(self, host, cell):
        """Add the row that `nova-manage cell_v2 discover_hosts` would, without its seconds of imports."""
        sql = "INSERT INTO host_mappings (host, cell_id) SELECT %s, id FROM cell_mappings WHERE name = %s"
        self._databases.query("nova_api", sql, host, cell)

    def start_nova_api(self):
        self._site.write("etc/api-paste.ini", (PASTE_FILES / "nova/api-paste.ini").read_text())
        self.serve("nova-api", "load_and_log('nova.wsgi.osapi_compute')", env=THREADS)

    def start_conductor(self, cell=None, config=None):
        """Start a cell's conductor, or the super-conductor, afresh and with `config` on top."""
        name, vhost = f"conductor-{cell or 'super'}", cell or API_VHOST
        path = self._site.write_config(name, self._control_config(vhost, cell or "cell0"), config or {})
        argv = (BIN / "nova-conductor", "--config-file", path)
        self._site.service(
            name, *argv, ready=lambda: self._broker.consumers(vhost, "conductor"), template=NOVA_TEMPLATE
        ).restart()

    def start_scheduler(self, config=None, name="scheduler"):
        """Start a scheduler afresh, with the documented settings and then `config`."""
        paths = (
            self._site.state / "etc/nova.conf",
            DOCUMENTED_NOVA_CONF,
            self._site.write_config(name, config or {}),
        )
        queue = "scheduler" if name == "scheduler" else f"scheduler.{name}"
        self._site.service(
            name,
            BIN / ("nova-scheduler" if self.stock_scheduler else "nova-green-scheduler"),
            *(f"--config-file={path}" for path in paths),
            ready=lambda: self._broker.consumers(API_VHOST, queue) == SCHEDULER_WORKERS,
            template=NOVA_TEMPLATE,
        ).restart()

    def _control_config(self, vhost, database):
        config = {
            "DEFAULT": {"host": f"control-{vhost}"},
            "api": {"response_validation": "ignore"},
            "api_database": {"connection": self._databases.url("nova_api")},
            "conductor": {"workers": 1},
            # Or a worker that first meets a cell while it is down holds up a build for a minute.
            "database": {"connection": self._databases.url(database), "max_retries": 0},
            "green": {"max_controller_silence_s": 30},
            "quota": dict.fromkeys(
                ("instances", "cores", "ram", "server_groups", "server_group_members"), -1
            ),
            "scheduler": {"workers": SCHEDULER_WORKERS},
        }
        return merged(self.nova_config(vhost), self.authtoken_config, config)

    def _url(self, name):
        return f"http://{LOOPBACK}:{self._ports[name]}"

    def _manage(self, project, config_path, *commands, env=None):
        argv = program("manage", f"{project}.cmd.manage", config_path, *commands)
        self._site.run(f"{project}-manage", *argv, env=env)

    def serve(self, name, application, env=None):
        project = name.partition("-")[0].upper()
        self._site.service(
            name,
            BIN / "gunicorn",
            "--no-control-socket",
            f"--bind={LOOPBACK}:{self._ports[name]}",
            # An idle connection that gunicorn closes just as it is reused fails that request.
            "--keep-alive=0",
            # Nova asks neutron for the ports of 150 servers in one URL.
            "--limit-request-line=0",
            "--threads=8",
            "--timeout=0",
            f"{PROGRAMS}.wsgi:{application}",
            ready=lambda: answers(self._url(name)),
            env={f"OS_{project}_CONFIG_DIR": self._site.state / "etc", **(env or {})},
        ).start()
