"""The records that the controller reads from Nova and Placement."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nova_green.core.records import DISABLED_PREFIX, SHUT_DOWN_BY_US
from nova_green.errors import GreenError

DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"
DRAINING_AGGREGATE = "nova-green-draining"
CURVE_AGGREGATE_PREFIX = "nova-green-curve-"
# Nova's libvirt driver disables an enabled service with this reason when it loses libvirtd, and enables it
# again when it next connects. It never replaces any other reason.
NOVAS_PREFIX = "AUTO: "


class CloudError(GreenError):
    """Nova or Placement gave no answer, or none that can be trusted."""


@dataclass(frozen=True)
class Service:
    """A nova-compute service."""

    id: str
    host: str
    zone: str
    up: bool
    enabled: bool
    disabled_reason: str = ""
    forced_down: bool = False
    heartbeat: str | None = None  # changes at each report, and when the service is enabled or disabled

    @property
    def disabled_by_us(self) -> bool:
        return not self.enabled and self.disabled_reason.startswith(DISABLED_PREFIX)

    @property
    def disabled_by_other(self) -> bool:
        """Someone else has disabled it or forced it down, so nova-green must not change it."""
        return self.forced_down or not (self.enabled or self.disabled_by_us)

    @property
    def disabled_by_nova(self) -> bool:
        """One case of `disabled_by_other`. Only Nova can know when to undo it, so we never enable it."""
        return not (self.enabled or self.forced_down) and self.disabled_reason.startswith(NOVAS_PREFIX)

    def is_off_limits(self, phase: str) -> bool:
        """Whether the host may not even be woken. Our own shutdown stops libvirtd, so that is no bar."""
        return self.disabled_by_other and not (self.disabled_by_nova and phase in SHUT_DOWN_BY_US)


@dataclass(frozen=True)
class Provider:
    """A host's tree of resource providers, added up by resource class."""

    uuid: str
    cpus: int  # without overcommit
    total: Mapping[str, float]
    used: Mapping[str, float]
    largest: Mapping[str, float]
    traits: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Aggregate:
    id: int
    name: str
    hosts: frozenset[str]
    metadata: Mapping[str, str]

    @property
    def is_ours(self) -> bool:
        return self.name == DRAINING_AGGREGATE or self.name.startswith(CURVE_AGGREGATE_PREFIX)


@dataclass(frozen=True)
class Flavor:
    name: str
    vcpus: int
    ram_mb: int
    disk_gb: int = 0
    extra_specs: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Hypervisor:
    """What Nova compares before a live migration."""

    type: str = ""
    version: int = 0
    cpu: str = ""  # architecture and vendor
    cpu_features: frozenset[str] = frozenset()

    def can_migrate_to(self, target: "Hypervisor", compare_cpus: bool) -> bool:
        cpus_match = self.cpu == target.cpu and self.cpu_features <= target.cpu_features
        return (
            self.type == target.type and self.version <= target.version and (cpus_match or not compare_cpus)
        )


@dataclass(frozen=True)
class Server:
    id: str
    host: str | None
    flavor: Flavor  # with the disk that it really takes from its host
    created_s: float
    status: str = "ACTIVE"
    task_state: str | None = None
    locked: bool = False
    metadata: Mapping[str, str] = field(default_factory=dict)
    ephemeral_gb: int = 0
    tie: str = ""  # why its ports, volumes or image forbid a move, or are not known
    tie_is_only_live: bool = False  # it does not forbid a cold migration


@dataclass(frozen=True)
class ServerGroup:
    policy: str
    members: frozenset[str]


@dataclass(frozen=True)
class Migration:
    id: int
    uuid: str
    status: str
    target: str | None  # once the scheduler has accepted one


@dataclass(frozen=True)
class LastMove:
    """A server's latest migration, resize or evacuation, and the server as it is now."""

    type: str  # Nova's `migration_type`
    status: str
    source: str | None
    target: str | None
    flavor: Flavor
    zone: str | None
    project_id: str


@dataclass(frozen=True)
class Snapshot:
    services: Mapping[str, Service]  # by host, as is the next
    providers: Mapping[str, Provider]  # only of hosts with exactly one node
    aggregates: tuple[Aggregate, ...] = ()
    flavors: tuple[Flavor, ...] = ()
    unreachable: frozenset[str] = frozenset()  # the hosts of cells that do not answer
    hypervisors: Mapping[str, Hypervisor] = field(default_factory=dict)
    schedulers: frozenset[str] = frozenset()  # the hosts on which a nova-scheduler is up
    time_s: float | None = field(default=None, compare=False)  # by the clock of Nova's API
    node_names: Mapping[str, str] = field(default_factory=dict)  # the name of each host's hypervisor
