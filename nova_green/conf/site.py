"""[green_site]: capacity and cooling that follow the sun, the weather and the grid."""

from oslo_config import cfg

GROUP = cfg.OptGroup("green_site", help="Running a site policy. Read from nova-green.conf.")

OPTS = [
    cfg.StrOpt(
        "file",
        help="The site file, with each site's signals, cooling, room and guards. It is read at start. "
        "Without one, no site policy runs.",
    ),
]
