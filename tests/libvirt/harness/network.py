"""A private network: the control plane and each compute host have a network namespace, joined by two bridges.

libvirtd takes migrations over TCP and Neutron's agent rewires its host, so none of it may see the machine's
own network. The management network has loopback addresses, which Linux routes if `route_localnet` is set.
The control plane therefore listens on 127.0.0.1, as in the other test cloud, and the hosts can reach it.
"""

import ctypes
import subprocess
from pathlib import Path

from tests.cloud.harness.processes import LOOPBACK, environment

CLONE_NEWNET = 0x40000000
HOST_ADDRESSES = {"r7425": "127.0.1.1", "r820": "127.0.1.2"}
GUEST_CIDR, TESTER_ADDRESS = "192.0.2.0/24", "192.0.2.1"  # set aside for examples by RFC 5737
GUEST_CARD = "eth1"  # of each host


def enter_private_network():
    """For this thread, and for every thread and process that it starts."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "these tests need root, to make network namespaces")
    _shell(f"""
        {_only_loopback_address(LOOPBACK)}
        ip link add management up type bridge
        {_route_loopback("management", LOOPBACK)}
        ip link add guests up type bridge
        ip address add {TESTER_ADDRESS}/24 dev guests
        ethtool --offload guests tx off  # Open vSwitch's userspace datapath computes no checksums
    """)


def add_host_network(site, name):
    """Returns the words that run a command in the host's namespace, which outlasts its power cuts."""
    address, service = HOST_ADDRESSES[name], f"network-{name}"

    def is_apart():
        pid = site.services[service].pid
        return pid and Path(f"/proc/{pid}/ns/net").readlink() != Path("/proc/thread-self/ns/net").readlink()

    holder = site.service(service, "unshare", "--net", "sleep", "infinity", ready=is_apart)
    holder.start()
    enter = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
    _shell(f"""
        ip link add {name}-0 up master management type veth peer name eth0 netns {holder.pid}
        ip link add {name}-1 up master guests type veth peer name {GUEST_CARD} netns {holder.pid}
    """)
    _shell(
        f"""
        {_only_loopback_address(address)}
        ip link set eth0 up
        ip link set {GUEST_CARD} up
        {_route_loopback("eth0", address)}
        """,
        *enter,
    )
    return enter


def _only_loopback_address(address):
    return f"ip link set lo up; ip address flush dev lo; ip address add {address}/32 dev lo"


def _route_loopback(device, source):
    allow = f"echo 1 >/proc/sys/net/ipv4/conf/{device}/route_localnet"
    return f"{allow}; ip route add 127.0.0.0/8 dev {device} src {source}"


def _shell(script, *enter):
    subprocess.run([*enter, "sh", "-ec", script], env=environment(), stdout=subprocess.DEVNULL, check=True)
