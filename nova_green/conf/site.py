"""[green_site]: capacity and cooling that follow the sun, the weather and the grid."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    "green_site",
    help="This group turns on site policies. nova-green-controller reads it from nova-green.conf.",
)

OPTS = [
    cfg.StrOpt(
        "file",
        help="This is the path of the TOML file that describes each site's signals, forecasts, cooling, "
        "machine room and guards. The controller reads it when it starts or reloads. If it is unset, no "
        "site policy runs.",
    ),
]
