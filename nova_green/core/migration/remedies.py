"""What the operator is told about a failed move. The action, the log and each command use the same words."""

from nova_green.core.records import Move

HEADING = "The move of server "  # `nova-green status` finds a host's remedies by it


def headed(move: Move, remedy: str) -> str:
    return f"{HEADING}{move.server} from {move.source} to {move.target} failed. {remedy}"


def left_in_error(move: Move, host: str | None) -> str:
    """The libvirt driver rolls a move back and then sets ERROR, if it cannot reach the target's libvirtd."""
    return (
        f"Nova left the server in ERROR, but its guest should still run on {host}. Check that with "
        f"`virsh domstate {move.server}` there, and that libvirtd on {move.target} can be reached from "
        f"{move.source}. Then run `openstack server set --state active {move.server}`. Both hosts are then "
        "released automatically."
    )


def left_in_error_cold(move: Move, host: str | None) -> str:
    """The guest was shut down before its disks were copied. Only a hard reboot sets its ports up again."""
    stop = f", and then `openstack server stop {move.server}`, since it was stopped" if move.stopped else ""
    return (
        f"Nova left the server in ERROR on {host}, and its guest is off. {cold_cause(move)} Check that its "
        f"disks are on {host}, and run `openstack server reboot --hard {move.server}`{stop}. Both hosts are "
        "then released automatically."
    )


def cold_cause(move: Move) -> str:
    return (
        f"`openstack server event list {move.server}` shows the cause. A cold migration needs SSH from "
        f"{move.source} to {move.target}, for Nova's user."
    )


def not_rolled_back(move: Move) -> str:
    return (
        "Nova did not roll it back, so the guest may run on either host. Do not reboot the server. Find the "
        f"guest with `virsh domstate {move.server}` on both hosts. If it runs where Nova says, run "
        f"`openstack server set --state active {move.server}`, and correct what "
        f"`openstack resource provider allocation show {move.server}` shows. {_by_hand(move)}"
    )


def still_busy(move: Move, task_state: str) -> str:
    return (
        f"The server's task state is still {task_state}. If that lasts, see "
        f"`openstack server event list {move.server}`."
    )


def overdue(move: Move) -> str:
    return f"See `openstack server migration list --server {move.server}`."


def leaked_allocation(move: Move) -> str:
    return (
        "Placement still holds resources for the migration. Free them with "
        f"`openstack resource provider allocation delete {move.migration_uuid}`."
    )


def no_report(host: str) -> str:
    return (
        f"{host} has not reported its guests since then. If that lasts, check that libvirtd and "
        "nova-green-compute run there."
    )


def wrong_count(move: Move, host: str, guests: int, servers: int) -> str:
    return (
        f"The number of guests on {host} is {guests}, but Nova has {servers} there. Compare "
        f"`virsh list --all --uuid` there with `openstack server list --all-projects --host {host}`. "
        f"{_by_hand(move)}"
    )


def _by_hand(move: Move) -> str:
    return (
        f"When all is in order, run `nova-green host clear {move.source}` and "
        f"`nova-green host clear {move.target}`."
    )
