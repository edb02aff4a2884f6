"""[green_controller]."""

from oslo_config import cfg

GROUP = cfg.OptGroup("green_controller", help="nova-green-controller. Read from nova-green.conf.")

OPTS = [
    cfg.MultiStrOpt(
        "cell_transport_urls",
        default=[],
        secret=True,
        help="The transport URL of a cell whose hosts do not use `[DEFAULT] transport_url`. "
        "Repeat the option for each such cell.",
    ),
    cfg.FloatOpt(
        "refit_interval_s",
        default=1800.0,
        min=0,
        help="Seconds between fits of one host's curve, which also bounds how late a failed sensor is "
        "noticed. 0 fits at every report. A new or calibrated host is fitted sooner.",
    ),
    cfg.FloatOpt(
        "carbon_g_per_kwh",
        min=0,
        max=3000,
        help="The grid's carbon intensity for `nova-green usage`, where no site has a `carbon` signal.",
    ),
    cfg.IntOpt("keep_usage_days", default=93, min=1, help="Days for which energy by server is kept."),
    cfg.IntOpt(
        "keep_decisions",
        default=200_000,
        min=1,
        help="How many of the schedulers' latest decisions are kept. Each takes about 1.5 kB.",
    ),
    cfg.PortOpt("metrics_port", help="Serve Prometheus metrics on this port, such as 9797. Off by default."),
    cfg.HostAddressOpt(
        "metrics_host",
        default="127.0.0.1",
        help="The address to serve them on. The page needs no login, and names hosts but no projects.",
    ),
]
