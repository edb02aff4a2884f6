"""[green_database]. It is not named [database], so that a nova.conf can never point us at Nova's tables."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    "green_database",
    help="This group names nova-green's own database. nova-green-controller and nova-green-api read it "
    "from nova-green.conf. They never read Nova's [database].",
)

OPTS = [
    cfg.StrOpt(
        "connection",
        default="sqlite:////var/lib/nova-green/nova-green.sqlite",
        secret=True,
        help="This is the SQLAlchemy URL of the database, such as "
        "`mysql+pymysql://USER:PASSWORD@HOST/nova_green`.",
    ),
    cfg.BoolOpt(
        "auto_upgrade",
        default=True,
        help="If true, the controller and the API create and upgrade the tables when they start. If false, "
        "they refuse to start until you have run `nova-green db sync`.",
    ),
    cfg.IntOpt(
        "timeout_s",
        default=30,
        min=1,
        help="A call to the database or to the leader's lock fails if it gets no answer for this many "
        "seconds. The limit does not apply to an upgrade of the tables.",
    ),
]
