"""[green_nova]: the controller's access to Nova and Placement."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    "green_nova",
    help="An admin's credentials for Nova and Placement, as keystoneauth takes them: `auth_type = password` "
    "with `auth_url`, `username`, `password`, `project_name` and their domains, for example.",
)

OPTS = [
    cfg.StrOpt("auth_type", help="The keystoneauth plugin. Without it the controller only fits curves."),
    cfg.StrOpt("region_name", help="The region whose endpoints are used."),
    cfg.StrOpt("interface", default="internal", help="The kind of endpoint: internal, public or admin."),
    cfg.StrOpt("cafile", help="The CA certificates that endpoints are verified with, if not the system's."),
    cfg.BoolOpt("insecure", default=False, help="Do not verify TLS certificates."),
    cfg.FloatOpt(
        "timeout_s",
        default=90.0,
        min=0.1,
        help="Seconds until a request is given up. Nova waits 60 s for a cell that does not answer.",
    ),
]
