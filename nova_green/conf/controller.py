"""[green_controller]: power curves, stored records and metrics."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    "green_controller",
    help="These options control power curves, stored records and metrics. nova-green-controller reads "
    "them from nova-green.conf.",
)

OPTS = [
    cfg.MultiStrOpt(
        "cell_transport_urls",
        default=[],
        secret=True,
        help="The controller also listens for samples on these transport URLs. Repeat the option for each "
        "cell whose hosts do not use the controller's `[DEFAULT] transport_url`.",
    ),
    cfg.FloatOpt(
        "refit_interval_s",
        default=1800.0,
        min=0,
        help="The controller fits each host's power curve this often, in seconds. It can take this long to "
        "notice a failed sensor. With 0, it fits at every report. A new or calibrated host is fitted "
        "sooner.",
    ),
    cfg.FloatOpt(
        "carbon_g_per_kwh",
        min=0,
        max=3000,
        help="This is the carbon intensity of the grid, in grams of CO2 for each kWh. `nova-green usage` "
        "and `nova-green savings` use it for any day, past or present, that has no dated factor and no "
        "site's `carbon` signal. If it is unset, the carbon of those days is unknown.",
    ),
    cfg.IntOpt(
        "keep_usage_days",
        default=93,
        min=1,
        help="The energy of each server and each host is kept by the day for this many days. Older days are "
        "added to monthly totals by project and by host, which are kept for ten years.",
    ),
    cfg.IntOpt(
        "keep_decisions",
        default=200_000,
        min=1,
        help="The controller keeps this many of the schedulers' latest decisions, for `nova-green "
        "explain`. Each takes about 1.5 kB in the database.",
    ),
    cfg.PortOpt(
        "metrics_port",
        help="The controller serves Prometheus metrics on this TCP port, such as 9797. If it is unset, no "
        "metrics are served.",
    ),
    cfg.HostAddressOpt(
        "metrics_host",
        default="127.0.0.1",
        help="The controller serves its metrics on this address. The page needs no login. It names hosts, "
        "and projects with their energy and cost.",
    ),
]
