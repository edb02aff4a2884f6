"""What the controller remembers about hosts, and what it shows of them."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from nova_green.core.scopes import WALL

# Nova's disabled reason starts with this on every host that we took out of service, and on no other.
DISABLED_PREFIX = "nova-green:"
DISABLED_REASON = f"{DISABLED_PREFIX} asleep to save energy"
OVERHEATED_REASON = f"{DISABLED_PREFIX} shut down, as the room is too hot"
SERVERS_PER_ACTION = 12
# `status` looks for these in what the API shows of a host.
LIBVIRT_AWAY = "nova-compute has lost libvirt, so the host stays disabled: start libvirtd there"
FROM_PROMETHEUS = "prometheus"
LOAD_FROM_PROC = "from /proc/stat until libvirt answers"


class Phase(enum.StrEnum):
    """Stored before the step is taken, so that any controller can carry on from it."""

    AWAKE = "awake"
    DISABLING = "disabling"  # out of service, and being proved empty; the power has not been touched
    STOPPING = "stopping"  # the shutdown may have been sent
    ASLEEP = "asleep"
    WAKING = "waking"  # waiting for nova-compute, and then for the operator's command
    ENABLING = "enabling"  # waiting for Placement to offer it again


SHUT_DOWN_BY_US = (Phase.STOPPING, Phase.ASLEEP, Phase.WAKING)


class Order(enum.StrEnum):
    WAKE = "wake"
    SLEEP = "sleep"


@dataclass(frozen=True)
class HostRecord:
    host: str
    revision: int = 0  # of the row that was read, or 0 for a new host
    phase: str = Phase.AWAKE
    since_s: float = 0.0  # when the phase began
    reason: str = ""  # for the phase
    due_s: float | None = None  # when the phase's wait ends, or its next attempt is made
    command_due_s: float = 0.0  # when the after-wake command may be tried again
    failures: int = 0  # of the present wake
    prepared: bool = False  # the before-sleep command was started, so the after-wake command must run
    vetted: bool = False  # the before-sleep command has passed
    powered_on_s: float | None = None  # when we switched it on, in the present wake
    wake_s: float | None = None  # the last measured time from power-on to service; None until it is proven
    hold_until_s: float = 0.0  # it stays awake until then
    hold_reason: str = ""
    quarantine: str = ""  # why it may not sleep until `host clear`
    advised_asleep_s: float | None = None  # in advise mode, when it would have gone to sleep
    saved_kwh: float = 0.0  # by finished sleeps: idle power less sleep power
    advised_kwh: float = 0.0  # the same, for sleeps that were only advised
    thermal: bool = False  # this is a shutdown for heat, so the host may have servers
    order: str = ""  # an `Order` of the operator's that the controller has yet to carry out
    order_reason: str = ""  # who gave it, and why
    asleep_by_order: bool = False  # only the operator, maintenance or a held request wakes it
    last_heartbeat: str | None = None  # of its service, when its BMC first said off in the present shutdown
    off_s: float = 0.0  # when it last fell asleep
    unmatched_bmc: str = ""  # the code for what it and its BMC showed when they last did not match
    unmatched_because: str = ""
    vouched_bmc: str = ""  # the code for which an operator has vouched
    ran_while_asleep: bool = False  # someone else has started it and disabled it, so this sleep saves no more

    @property
    def is_advised_asleep(self) -> bool:
        return self.advised_asleep_s is not None


@dataclass(frozen=True)
class HostReport:
    """The latest report of the host's own sampler, or what stands in for one."""

    time_s: float  # when its guests were counted, by the controller's clock
    cell: str  # names the broker and virtual host that it came through, as Nova's API does not show cells
    uuid: str | None = None  # from the host's firmware
    serial: str | None = None
    guests: int | None = None  # on the hypervisor, whether or not Nova knows them
    load: float | None = None
    power_w: float | None = None
    scope: str | None = None
    nova_version: int | None = None  # its nova-compute's service version
    hypervisor_away: bool = False  # Nova's virt driver failed to count the guests
    libvirt_problem: str | None = None  # why its load comes from /proc/stat
    counts_parked_cpus: bool = False  # its load is a share of the CPUs that Nova has taken offline, too
    service_id: str | None = None  # Nova's record of its service, to which `cell` is bound
    source: str = ""  # `FROM_PROMETHEUS` if it stands in for a sampler's. Then `cell` is empty while unknown

    @property
    def lacks(self) -> list[str]:
        """What a sampler would have told, without which the host may not sleep."""
        known = {
            "its identity is unknown: node_exporter gives no UUID or serial number": self.uuid or self.serial,
            "its guests cannot be counted: no libvirt exporter answers for it": self.guests is not None,
            "its cell is unknown: no scheduler with GreenWeigher has reported it": self.cell,
        }
        return [text for text, value in known.items() if self.source and not value]


@dataclass(frozen=True)
class GuestUses:
    """The latest that a host's sampler has sent."""

    time_s: float
    by_server: dict[str, list[float]]  # each has the fields of `GuestUse`


@dataclass(frozen=True)
class BmcReading:
    time_s: float
    power_w: float | None = None
    inlet_c: float | None = None
    problem: str = ""  # why a value is missing
    unreachable: bool = False


BAD_SENSOR = ("stuck", "no_power", "implausible")  # among the statuses of a curve
MAX_SHOWN_AGE_S = 300
SLOW_BMC_S = 60
SAME_MOMENT_S = 10  # readings this close are equally fresh


def is_recent(reading: BmcReading, now_s: float, interval_s: float) -> bool:
    return abs(now_s - reading.time_s) <= 2 * interval_s + SLOW_BMC_S


def present_power(
    record: HostRecord,
    report: HostReport | None,
    reading: BmcReading | None,
    now_s: float,
    interval_s: float,
    any_scope: bool = False,
) -> tuple[float | None, str | None, str | None]:
    """The freshest watts, what they cover, and who measured them.

    `interval_s` is that between a BMC's readings. Only with `any_scope` do the watts of a part replace those
    of the whole host, since a series of readings must not change its scope at every poll.
    """
    by_age: list[tuple[float, float, str | None, str]] = []
    # Watts from before the host fell asleep or woke say nothing of it now, however recent.
    if (
        reading
        and reading.power_w
        and record.since_s <= reading.time_s
        and is_recent(reading, now_s, interval_s)
    ):
        by_age.append((abs(now_s - reading.time_s) - SAME_MOMENT_S, reading.power_w, WALL, "bmc"))
    if (
        report
        and report.power_w
        and record.since_s <= report.time_s
        and abs(now_s - report.time_s) <= MAX_SHOWN_AGE_S
        and (any_scope or report.scope == WALL or not by_age)
    ):
        by_age.append((abs(now_s - report.time_s), report.power_w, report.scope, report.source or "sampler"))
    return min(by_age, key=lambda one: one[0])[1:] if by_age else (None, None, None)


class HostCondition(enum.StrEnum):
    """What a host is shown as when its phase would mislead."""

    QUARANTINED = "quarantined"
    DISABLED = "disabled"  # by someone else
    DOWN = "down"
    UNREACHABLE = "unreachable"  # its cell does not answer
    MISSING = "missing"  # Nova no longer lists it


@dataclass(frozen=True)
class HostView:
    """The acting controller's summary, for `host list` and `host show`."""

    state: str  # a `Phase` or a `HostCondition`
    managed: bool = False
    zone: str | None = None
    awake_because: list[str] = field(default_factory=list)
    saving_w: float = 0.0  # now; in advise mode, what would be saved
    anchors: list[str] | None = None  # its oldest servers that cannot move, if consolidation may drain it
    hypervisor_away: bool = False  # it is up, and stays disabled until libvirtd answers
    service_id: str | None = None  # each cell has its own records, so a host gets a new one when it moves
    never_sleeps: bool = False  # the controller acts, and this host is not set up for sleep


class MoveState(enum.StrEnum):
    MOVING = "moving"  # Nova may have been asked, and has not said that it is over
    OVERDUE = "overdue"  # the same, past the timeout
    FAILED = "failed"  # the guest could be on either host, or on both
    COMPLETED = "completed"
    DECLINED = "declined"  # it never began
    VERIFIED = "verified"  # it failed, and all is as Nova says


@dataclass(frozen=True)
class Move:
    server: str
    source: str
    target: str
    started_s: float
    earlier_migration: int  # the id of the server's latest migration before this one, or 0
    relief: bool = False  # its source is not being emptied: it is overloaded, or its work is dear
    state: str = MoveState.MOVING
    changed_s: float = 0.0  # when the state last did
    migration_uuid: str | None = None
    cleared: list[str] = field(default_factory=list)  # the hosts for which an operator has vouched
    id: int = 0
    revision: int = 0
    cold: bool = False  # a cold migration, which has to be confirmed
    stopped: bool = False  # the server was, and must stay so

    @property
    def went_wrong(self) -> bool:
        return self.state not in (MoveState.MOVING, MoveState.COMPLETED)

    @property
    def blocks(self) -> list[str]:
        """The hosts that must stay awake for it."""
        unresolved = self.state in (MoveState.MOVING, MoveState.OVERDUE, MoveState.FAILED)
        return [host for host in (self.source, self.target) if unresolved and host not in self.cleared]

    @property
    def is_open(self) -> bool:
        return bool(self.blocks)

    @property
    def is_under_way(self) -> bool:
        return self.is_open and self.state != MoveState.FAILED


class Event(enum.StrEnum):
    SLEEP = "sleep"  # decided
    POWER_OFF = "power_off"
    ASLEEP = "asleep"
    WAKE = "wake"  # decided
    AWAKE = "awake"
    CANCEL = "cancel"  # a sleep was called off
    FAILURE = "failure"  # counts towards the breaker
    QUARANTINE = "quarantine"
    CLEAR = "clear"
    MAINTENANCE = "maintenance"
    DRAIN = "drain"  # decided
    MOVE = "move"  # asked of Nova
    MOVED = "moved"
    NOT_MOVED = "not_moved"  # Nova declined, or never heard
    VERIFIED = "verified"  # a failed move left nothing behind
    COOLING = "cooling"  # a new setting
    COOLING_FAILURE = "cooling_failure"
    SITE_NORMAL = "site_normal"
    SITE_SAFE = "site_safe"
    REDLINE = "redline"
    THERMAL_SHUTDOWN = "thermal_shutdown"  # decided
    RESIZE = "resize"  # of a pool, decided
    SHELVE = "shelve"  # asked of Nova, as is the next
    UNSHELVE = "unshelve"
    LEFT_SHELVED = "left_shelved"  # only its owner can unshelve it
    RESULT_UNREADABLE = "result_unreadable"  # of a job
    REQUEST_HELD = "request_held"  # it waits for hosts to wake
    REQUEST_SERVED = "request_served"
    REQUEST_DELETED = "request_deleted"  # by its owner, while it was held
    REQUEST_REFUSED = "request_refused"  # although a sleeping host could have served it
    NO_CAPACITY = "no_capacity"  # Nova refused a request that no sleeping host could have served
    ORDER = "order"  # the operator asked for a host to wake, to sleep, to be held awake or to be released
    BOOKING = "booking"  # the operator added or deleted one
    FORGET = "forget"  # the operator had a burst forgotten
    RATE = "rate"  # the operator set or deleted a price, a carbon factor or a PUE


@dataclass(frozen=True)
class Action:
    time_s: float
    host: str | None
    action: str
    reason: str
    advised: bool = False
    saving_w: float | None = None


def request_actions(time_s: float, event: Event, text: str, servers: Sequence[str]) -> list[Action]:
    """`explain` finds an action by a server's id in its reason, and a reason has space for only so many."""
    batches = [
        servers[start : start + SERVERS_PER_ACTION] for start in range(0, len(servers), SERVERS_PER_ACTION)
    ]
    return [Action(time_s, None, event, f"{text} ({', '.join(batch)})") for batch in batches] or [
        Action(time_s, None, event, text)
    ]


@dataclass(frozen=True)
class Decision:
    """One weighing of hosts for one server."""

    id: str
    time_s: float
    server: str
    host: str | None  # the first in Nova's sum of all weighers, if that is known
    preferred: str | None  # the first in our own order
    mode: str = "on"
    scheduler: str = ""
    policy: str = ""
    vcpus: float = 0.0
    ram_gb: float = 0.0
    hosts: int = 0  # that were weighed
    # The leaders: host, rank, score, load_pct, power_w, added_w, idle_w, empty, stay_h and avoided.
    candidates: list[dict[str, Any]] = field(default_factory=list)
    over_limit: list[str] = field(default_factory=list)  # some of the hosts that the filter found too busy


@dataclass(frozen=True)
class Worker:
    """A process of nova-scheduler."""

    scheduler: str  # Nova's name of its host
    pid: int
    started_s: float  # the same for all the workers of one start
    time_s: float = 0.0  # when it was last heard, by the controller's clock
    nova_version: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # as `conf.weighing.settings_in` gives them
    policy: str | None = None  # the digest of its file, or a rule's name. None if it has no weigher.
    policy_problem: str = ""
    dropped: int = 0  # decisions that found its buffer full
    holds: bool = False  # it holds requests while hosts wake
