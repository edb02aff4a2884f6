"""A controller's files, for a mock Nova of four hosts whose BMCs are shell commands."""

import json
import logging

from nova_green.core.records import HostReport
from nova_green.db.database import Database
from nova_green.db.host_reports import REPORTS
from tests.support.mock_nova import host_name

HOSTS = [host_name(number) for number in range(4)]
PASSWORD = "hunter2"


def uuid_of(host):
    return f"4c4c4544-0042-3510-8052-b4c04f4e4d3{host[-1]}"


def warnings_in(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


class Installation:
    def __init__(self, folder, nova):
        self.folder, self.nova = folder, nova
        self.path, self.url = folder / "nova-green.conf", f"sqlite:///{folder}/green.sqlite"
        self.flags = ["--config-file", str(self.path)]
        self.write_inventory()
        self.write()

    def write(self, **groups):
        """The keywords are sections, with options to put on top of the usual ones."""
        usual = {
            "DEFAULT": {"transport_url": "fake:/"},
            "green_database": {"connection": self.url},
            "green_nova": {"auth_type": "v3password", **self.nova.credentials, "password": PASSWORD},
            "green_activation": {
                "inventory": self.folder / "inventory.toml",
                "coordination_url": f"file://{self.folder}/lock",
                "interval_s": 0.1,
                "sensor_interval_s": 0,
            },
        }
        lines = []
        for group in usual | groups:
            options = usual.get(group, {}) | groups.get(group, {})
            lines += [f"[{group}]", *(f"{name} = {value}" for name, value in options.items())]
        self.path.write_text("\n".join(lines) + "\n")

    def write_inventory(self, hosts=HOSTS, **changes):
        """The keywords are hosts, with keys to put on top of the usual ones."""
        lines = ["version = 1"]
        for host in hosts:
            keys = {
                "driver": "command",
                "on_command": ["touch", f"{self.folder}/{host}.on"],
                "off_command": ["touch", f"{self.folder}/{host}.off"],
                "status_command": ["echo", "off"],
                "identity_command": ["echo", f"uuid={uuid_of(host)}"],
            }
            keys = changes[host] if "driver" in changes.get(host, ()) else keys | changes.get(host, {})
            lines += [f'[hosts."{host}"]', *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
        (self.folder / "inventory.toml").write_text("\n".join(lines) + "\n")

    def make_database(self):
        database = Database(self.url)
        database.upgrade()
        REPORTS.save(database, {host: HostReport(1.0, "cell", uuid_of(host)) for host in HOSTS})
        return database
