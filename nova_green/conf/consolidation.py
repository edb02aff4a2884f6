"""[green_consolidation]: moving servers."""

from oslo_config import cfg

from nova_green.core.migration.settings import ConsolidationSettings

GROUP = cfg.OptGroup(
    "green_consolidation",
    help="These options control how hosts are emptied by migration. nova-green-controller reads "
    "them from nova-green.conf.",
)

_DEFAULT = ConsolidationSettings()

OPTS = [
    cfg.StrOpt(
        "mode",
        default="advise",
        choices=[
            ("off", "Make no plans, and move no servers."),
            ("advise", "Make plans, which `nova-green plan show` displays, but move no servers."),
            ("act", "Move servers between managed hosts. This needs `[green_activation] mode = act`."),
        ],
        help="This decides whether servers are really moved.",
    ),
    cfg.ListOpt(
        "windows",
        default=[],
        help="Moves may start only at these times, such as `Mon-Fri 22:00-06:00, Sat-Sun`. If the list is "
        "empty, they may start at any time.",
    ),
    cfg.StrOpt(
        "time_zone", default="UTC", help="The times in `windows` are in this time zone, such as Europe/Paris."
    ),
    cfg.FloatOpt(
        "plan_interval_s",
        default=_DEFAULT.plan_interval_s,
        min=0,
        help="The controller lists all servers this often, in seconds, to plan new moves. A plan that is "
        "being carried out is revised in every cycle.",
    ),
    cfg.IntOpt(
        "max_concurrent_moves",
        default=_DEFAULT.max_concurrent_moves,
        min=0,
        help="At most this many live migrations run at the same time.",
    ),
    cfg.IntOpt(
        "max_moves_per_hour",
        default=_DEFAULT.max_moves_per_hour,
        min=0,
        help="At most this many live migrations start in one hour. Failed attempts count too.",
    ),
    cfg.IntOpt(
        "max_moves_per_server_per_day",
        default=_DEFAULT.max_moves_per_server_per_day,
        min=0,
        help="A server is not moved if there have been this many attempts to move it in the last 24 hours.",
    ),
    cfg.FloatOpt(
        "min_gain_wh",
        default=_DEFAULT.min_gain_wh,
        min=0,
        help="Servers are moved only if that is expected to save at least this many watt-hours for each "
        "move. The energy of the moves themselves is subtracted first.",
    ),
    cfg.FloatOpt(
        "horizon_s",
        default=_DEFAULT.horizon_s,
        min=1,
        help="To estimate a saving, the controller expects a server to run for as long again as it has "
        "already run, but for at most this many seconds.",
    ),
    cfg.FloatOpt(
        "load_limit_pct",
        default=_DEFAULT.load_limit_pct,
        min=1,
        max=100,
        help="No move may take the CPU load of its target host above this percentage. Keep it at or below "
        "`[green] load_limit_pct`.",
    ),
    cfg.FloatOpt(
        "overload_pct",
        default=_DEFAULT.overload_pct,
        min=1,
        max=100,
        help="Servers are moved off a host whose CPU load stays above this percentage for `overload_s`. A "
        "value of 100 turns this off.",
    ),
    cfg.FloatOpt(
        "overload_s",
        default=_DEFAULT.overload_s,
        min=0,
        help="A host's CPU load must stay above `overload_pct` for this many seconds before servers are "
        "moved off it.",
    ),
    cfg.BoolOpt(
        "rebalance",
        default=_DEFAULT.rebalance,
        help="If true, a server that is usually busy is moved to a host where its work costs fewer watts, if "
        "that is expected to save `min_gain_wh`. An idle server may be moved first, to make room.",
    ),
    cfg.BoolOpt(
        "cold_migration",
        default=_DEFAULT.cold_migration,
        help="If true, a host may also be emptied by cold migration. That is used for stopped servers, which "
        "stay stopped, and for servers that cannot be live-migrated and have a `green:cold_move_window`. "
        "Nova needs SSH between the hosts for it.",
    ),
    cfg.FloatOpt(
        "move_timeout_s",
        default=900,
        min=1,
        help="A move counts as a failure if Nova has not finished it after this many seconds, plus the time "
        "of `move_timeout_s_per_gb`. It is not aborted, and both hosts stay awake until it ends.",
    ),
    cfg.FloatOpt(
        "move_timeout_s_per_gb",
        default=30,
        min=0,
        help="A move gets this many more seconds for each gigabyte of memory and local disk that it copies. "
        "The moves that leave the same host meanwhile count too, because Nova queues them.",
    ),
    cfg.BoolOpt(
        "shared_storage",
        default=False,
        help="Set this to true if the hosts keep their servers' disks on shared storage, such as Ceph or "
        "NFS. If false, the controller expects a move to copy the whole disks of the flavor.",
    ),
    cfg.BoolOpt(
        "compare_cpus",
        default=True,
        help="If true, a server moves only to a host whose CPU has every feature of its present host's "
        "CPU. Set it to false if all hosts give their guests the same CPU model through `[libvirt] "
        "cpu_models`.",
    ),
]
