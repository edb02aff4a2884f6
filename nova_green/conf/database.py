"""[green_database]. It is apart from [database], so that passing nova.conf never touches Nova's tables."""

from oslo_config import cfg

GROUP = cfg.OptGroup("green_database", help="The controller's database. Read from nova-green.conf.")

OPTS = [
    cfg.StrOpt(
        "connection",
        default="sqlite:////var/lib/nova-green/nova-green.sqlite",
        secret=True,
        help="An SQLAlchemy URL, such as `mysql+pymysql://USER:PASSWORD@HOST/nova_green`. "
        "The controller creates and upgrades its tables as it starts.",
    ),
]
