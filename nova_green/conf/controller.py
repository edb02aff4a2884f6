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
        default=900.0,
        min=0,
        help="Seconds between fits of one host's curve, which also bounds how late a failed sensor is "
        "noticed. 0 fits at every report. A new or calibrated host is fitted sooner.",
    ),
]
