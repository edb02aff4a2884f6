"""[green_pools]: sharing capacity among applications by their utility."""

from oslo_config import cfg

GROUP = cfg.OptGroup("green_pools", help="Sharing capacity among pools of servers by their utility.")

OPTS = [
    cfg.StrOpt(
        "mode",
        default="advise",
        choices=[
            ("advise", "Show each pool's best size, and unshelve whatever was shelved before."),
            ("act", "Shelve and unshelve members."),
        ],
        help="Whether the arbiter may change pools.",
    ),
    cfg.FloatOpt(
        "interval_s",
        default=60.0,
        min=0,
        max=86_400,
        help="Between decisions. There is at most one in each cycle of the controller.",
    ),
    cfg.IntOpt("max_vcpus", min=0, help="For the running members of all pools. Minimums may exceed it."),
    cfg.BoolOpt(
        "follow_sites",
        default=True,
        help="Whether pools may fill a site only as far as its policy keeps hosts awake or releases work.",
    ),
    cfg.FloatOpt(
        "utility_per_kwh",
        default=0.0,
        min=0,
        max=1e12,
        help="The cost of grid energy, where utilities are amounts for each hour.",
    ),
    cfg.IntOpt(
        "max_changes_per_cycle",
        default=10,
        min=1,
        max=1000,
        help="Members that are shelved in a cycle, and likewise those that are unshelved.",
    ),
    cfg.StrOpt(
        "source_dir",
        default="/etc/nova-green/pools",
        help="The one directory, on the controller's host, whose files a pool's signal sources may name.",
    ),
    cfg.IntOpt("max_pools_per_project", default=50, min=0, help="The API reads this one."),
]
