"""[green_consolidation]: moving servers."""

from oslo_config import cfg

from nova_green.core.migration.planner import ConsolidationSettings

GROUP = cfg.OptGroup(
    "green_consolidation", help="Emptying hosts by live migration. Read from nova-green.conf."
)

_DEFAULT = ConsolidationSettings()

OPTS = [
    cfg.StrOpt(
        "mode",
        default="advise",
        choices=[
            ("off", "Do not plan."),
            ("advise", "Plan, for `nova-green plan show`, and move nothing."),
            ("act", "Move servers between managed hosts. Needs `[green_activation] mode = act`."),
        ],
        help="Whether servers are really moved.",
    ),
    cfg.ListOpt(
        "windows",
        default=[],
        help="When moves may start, as in `Mon-Fri 22:00-06:00, Sat-Sun`. The default is at any time.",
    ),
    cfg.StrOpt("time_zone", default="UTC", help="The time zone of `windows`, such as Europe/Paris."),
    cfg.FloatOpt(
        "plan_interval_s",
        default=_DEFAULT.plan_interval_s,
        min=0,
        help="Seconds between listings of all servers. A plan under way is revised each cycle.",
    ),
    cfg.IntOpt(
        "max_concurrent_moves", default=_DEFAULT.max_concurrent_moves, min=0, help="Moves under way at once."
    ),
    cfg.IntOpt("max_moves_per_hour", default=_DEFAULT.max_moves_per_hour, min=0, help="Attempts count too."),
    cfg.IntOpt(
        "max_moves_per_server_per_day",
        default=_DEFAULT.max_moves_per_server_per_day,
        min=0,
        help="A server that has had this many attempts in 24 hours stays where it is.",
    ),
    cfg.FloatOpt(
        "min_gain_wh",
        default=_DEFAULT.min_gain_wh,
        min=0,
        help="A host is drained only if that is expected to save this many watt-hours for each move, beyond "
        "the energy of the moves themselves.",
    ),
    cfg.FloatOpt(
        "horizon_s",
        default=_DEFAULT.horizon_s,
        min=1,
        help="A server is expected to run as long again as it has already, but at most this many seconds.",
    ),
    cfg.FloatOpt(
        "load_limit_pct",
        default=_DEFAULT.load_limit_pct,
        min=1,
        max=100,
        help="No move takes its target's CPU load above this. Keep it at or below `[green] load_limit_pct`.",
    ),
    cfg.FloatOpt(
        "overload_pct",
        default=_DEFAULT.overload_pct,
        min=1,
        max=100,
        help="Servers are moved off a host whose CPU load stays above this. 100 turns that off.",
    ),
    cfg.FloatOpt("overload_s", default=_DEFAULT.overload_s, min=0, help="For this many seconds."),
    cfg.FloatOpt(
        "move_timeout_s",
        default=900,
        min=1,
        help="A move that Nova has not finished after this many seconds counts as a failure. It is not "
        "aborted, and keeps both hosts awake until it ends.",
    ),
    cfg.BoolOpt(
        "compare_cpus",
        default=True,
        help="Move servers only to hosts whose CPUs have every feature of the source's. Turn it off if all "
        "hosts present one `[libvirt] cpu_models` baseline.",
    ),
]
