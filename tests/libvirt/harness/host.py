"""A compute host with a libvirtd, an Open vSwitch and a Neutron agent of its own."""

import contextlib
import shlex
import shutil
import struct
import subprocess
import sys
import threading
import uuid

from tests.cloud.harness.hosts import Host
from tests.cloud.harness.processes import environment, wait_until
from tests.cloud.harness.site import BIN, merged
from tests.libvirt.harness import host_init
from tests.libvirt.harness.network import HOST_ADDRESSES, add_host_network

# As Kolla sets it up: Nova talks to libvirtd over TCP, and nobody gets in without a password.
SASL_HOST = "r7425"
BOOT = {
    "nova": "nova-green-compute",
    "stopped": [],
    "shutdown_order": ["nova", "libvirtd"],
    "shutdown_waits_before": None,
}
NAMESPACES = ("unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc")
KEY_LOCK = threading.Lock()
SSH_WRAPPER = """
case $SSH_ORIGINAL_COMMAND in *sftp*) [ -e no-sftp ] && exit 1 ;; esac
exec sh -c "$SSH_ORIGINAL_COMMAND"
"""


class LibvirtHost(Host):
    def __init__(self, site, broker, openstack, name):
        self.address = HOST_ADDRESSES[name]
        self.uri = f"qemu+tcp://{self.address}/system"
        super().__init__(site, broker, openstack, name)
        self._write_root()
        self._write_ssh()

    def configure(self, config=None):
        # The default goes through sudo and rootwrap.
        privsep = {"helper_command": BIN / "privsep-helper"}
        real = {
            "DEFAULT": {
                "compute_driver": "libvirt.LibvirtDriver",
                "state_path": "/var/lib/nova",
                "my_ip": self.address,
                "cpu_allocation_ratio": 8.0,
                "graceful_shutdown_timeout": 20,
                "manager_shutdown_timeout": 0,
                "rpc_response_timeout": 60,
                "shutdown_timeout": 1,  # no guest has anything that answers its power button
            },
            # The target has no tap device until the guest arrives, so its agent reports no port before that.
            "compute": {"live_migration_wait_for_vif_plug": False},
            "libvirt": {
                "virt_type": "qemu",
                "cpu_mode": "none",
                "connection_uri": self.uri if self.name == SASL_HOST else "",
                "live_migration_inbound_addr": self.address,
            },
            # A live migration's target takes a Linux kernel for a disk with a broken partition table.
            "workarounds": {"disable_deep_image_inspection": True},
            "nova_sys_admin": privsep,
            "vif_plug_ovs_privileged": privsep,
            "os_vif_ovs": {"ovsdb_connection": host_init.OVSDB},
            "green_sampler": {
                "load_source": "auto",
                "interval_s": 0.4,
                # It is empty, so the UUID and the serial number must come from libvirt.
                "dmi_path": self.directory / "root/var/cache",
            },
        }
        return super().configure(merged(real, config or {}))

    def reset(self):
        super().reset()
        self.write("boot", BOOT)

    def steer(self, **fields):
        """Change the keys of `BOOT`. The daemons are `libvirtd`, `sshd`, `agent` and `nova`."""
        self.write("boot", self.read("boot") | fields)

    def stop_daemon(self, name):
        self.steer(stopped=[name])
        wait_until(lambda: name not in self.read("daemons"), f"{name} to stop")

    def start_daemons(self):
        self.steer(stopped=[])

    @contextlib.contextmanager
    def running_stock_nova(self):
        self._restart_nova("nova-compute")
        try:
            yield
        finally:
            self._restart_nova(BOOT["nova"])

    @contextlib.contextmanager
    def cut_off_from(self, other):
        """Both hosts still reach the control plane."""
        route = [*self._enter, "ip", "route"]
        subprocess.run([*route, "add", "unreachable", other.address], check=True)
        try:
            yield
        finally:
            subprocess.run([*route, "delete", "unreachable", other.address], check=True)

    @contextlib.contextmanager
    def refusing_sftp(self):
        """Commands over SSH still run, but `scp` fails."""
        marker = self.directory / "root/var/lib/nova/no-sftp"
        marker.touch()
        try:
            yield
        finally:
            marker.unlink()

    def virsh(self, *words, password=True):
        auth = f"?authfile={self.directory}/root/etc/libvirt/auth.conf" if password else ""
        argv = ["virsh", "--quiet", "--connect", self.uri + auth, *words]
        # Without a terminal, on which it would ask for a password.
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True}
        return subprocess.run(argv, capture_output=True, text=True, timeout=60, **options)

    def running_guests(self):
        done = self.virsh("list", "--uuid")
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    def _restart_nova(self, program):
        self.stop_daemon("nova")
        wait_until(lambda: not self.service.is_ready(), "the broker to forget nova-compute")
        self.steer(nova=program, stopped=[])
        self.service.wait_ready()

    def _define_service(self, ready):
        self.configure()
        self._enter = add_host_network(self._site, self.name)
        argv = (sys.executable, "-m", host_init.__name__, self._site.state, self.name)
        path = f"{BIN}:{environment()['PATH']}"  # Neutron's agent looks for privsep-helper there
        return self._site.service(
            self.name, *self._enter, *NAMESPACES, *argv, ready=ready, env={"PATH": path}
        )

    def _write_root(self):
        root, auth = self.directory / "root", "sasl" if self.name == SASL_HOST else "none"
        for name in ("var/lib/nova/instances", "var/cache", "var/log", "etc/libvirt", "etc/sasl2"):
            (root / name).mkdir(parents=True)
        dmidecode = shlex.join([f"{root}/dmidecode.real", "--from-dump", f"{root}/smbios"])
        files = {
            "etc/libvirt/libvirtd.conf": f"""
                listen_tls = 0
                listen_tcp = 1
                listen_addr = "{self.address}"
                auth_tcp = "{auth}"
                auth_unix_ro = "{auth}"
                auth_unix_rw = "{auth}"
                host_uuid = "{self.uuid}"
            """,
            "etc/libvirt/qemu.conf": f"""
                user = "root"
                group = "root"
                security_driver = "none"
                remember_owner = 0
                namespaces = []
                cgroup_controllers = []
                migration_address = "{self.address}"
            """,
            "etc/libvirt/auth.conf": f"""
                [credentials-default]
                authname=nova
                password={self._site.password}
                [auth-libvirt-default]
                credentials=default
            """,
            "etc/sasl2/libvirt.conf": "mech_list: DIGEST-MD5\nsasldb_path: /etc/libvirt/passwd.db",
            "etc/hosts": "\n".join(f"{address} {name}" for name, address in HOST_ADDRESSES.items()),
            "etc/resolv.conf": "",
            # Debian's libvirtd looks these up before it reads qemu.conf.
            "etc/passwd": "root:x:0:0::/var/lib/nova:/bin/sh\nlibvirt-qemu:x:64055:64055::/:/bin/false",
            "etc/group": "root:x:0:\nlibvirt-qemu:x:64055:",
            "dmidecode": f'#!/bin/sh\nexec {dmidecode} "$@"',
        }
        for name, text in files.items():
            (root / name).write_text("".join(line.strip() + "\n" for line in text.splitlines()))
        (root / "dmidecode").chmod(0o755)
        (root / "smbios").write_bytes(smbios(self.uuid, self.serial))
        argv = ["saslpasswd2", "-p", "-c", "-f", root / "etc/libvirt/passwd.db", "-u", self.name, "nova"]
        subprocess.run(argv, input=self._site.password, text=True, env=environment(), check=True)

    def _write_ssh(self):
        """Nova copies the disks of a cold migration over SSH. All hosts share one key, as is usual."""
        folder, key = self.directory / "root/var/lib/nova/.ssh", self._site.state / "migration-key"
        folder.mkdir(mode=0o700)
        with KEY_LOCK:
            if not key.exists():
                subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        shutil.copy(key, folder / "id_ed25519")
        host_key = ["dropbearkey", "-t", "ed25519", "-f", folder / "host-key"]
        subprocess.run(host_key, capture_output=True, check=True)
        (folder / "config").write_text("StrictHostKeyChecking accept-new\n")
        (folder / "wrapper").write_text(SSH_WRAPPER)
        public = key.with_suffix(".pub").read_text()
        (folder / "authorized_keys").write_text(f'command="sh /var/lib/nova/.ssh/wrapper" {public}')


def smbios(system_uuid, serial):
    """A dump for `dmidecode --from-dump`: an SMBIOS 3 entry point, System Information and the end mark."""
    table = struct.pack("<BBH4B16s3B", 1, 27, 1, 1, 2, 0, 3, uuid.UUID(system_uuid).bytes_le, 6, 0, 0)
    table += f"Test\0Server\0{serial}\0\0".encode() + struct.pack("<BBHH", 127, 4, 2, 0)
    entry = bytearray(struct.pack("<5s7BIQ", b"_SM3_", 0, 24, 3, 0, 0, 1, 0, len(table), 32))
    entry[5] = -sum(entry) % 256
    return bytes(entry).ljust(32, b"\0") + table
