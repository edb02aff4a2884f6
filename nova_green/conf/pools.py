"""[green_pools]: sharing capacity among applications by their utility."""

from oslo_config import cfg

from nova_green.core.units import DAY_S

GROUP = cfg.OptGroup(
    "green_pools",
    help="These options control how capacity is shared among users' pools of servers. "
    "nova-green-controller reads them from nova-green.conf. nova-green-api reads "
    "`max_pools_per_project`.",
)

OPTS = [
    cfg.StrOpt(
        "mode",
        default="advise",
        choices=[
            ("advise", "Show each pool's best size, and unshelve the members that were shelved in act mode."),
            ("act", "Shelve and unshelve members, to bring each pool to its best size."),
        ],
        help="This decides whether the controller really changes the size of pools.",
    ),
    cfg.FloatOpt(
        "interval_s",
        default=60.0,
        min=0,
        max=DAY_S,
        help="The controller decides the size of each pool this often, in seconds, but at most once in "
        "each cycle.",
    ),
    cfg.IntOpt(
        "max_vcpus",
        min=0,
        help="The running members of all pools may have at most this many vCPUs together. The minimum size "
        "of a pool applies even if it exceeds this limit. If it is unset, the limit is the capacity "
        "of the cloud.",
    ),
    cfg.BoolOpt(
        "follow_sites",
        default=True,
        help="If true, pools may use only the share of a site that its policy keeps awake or opens to jobs.",
    ),
    cfg.FloatOpt(
        "utility_per_kwh",
        default=0.0,
        min=0,
        max=1e12,
        help="One kWh from the grid costs this much utility. The utilities of pools are then read as "
        "amounts for each hour. With 0, the cost of energy does not affect the size of pools.",
    ),
    cfg.IntOpt(
        "max_changes_per_cycle",
        default=10,
        min=1,
        max=1000,
        help="In one cycle, the controller shelves at most this many members, and unshelves at most this "
        "many.",
    ),
    cfg.StrOpt(
        "source_dir",
        default="/etc/nova-green/pools",
        help="The signal sources of pools may name only files in this directory, which is on the "
        "controller's machine.",
    ),
    cfg.IntOpt(
        "max_pools_per_project",
        default=50,
        min=0,
        help="The API refuses a new pool if its project already has this many.",
    ),
]
