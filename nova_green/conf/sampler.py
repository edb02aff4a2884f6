"""[green_sampler]: measuring load and power on a compute host."""

from oslo_config import cfg, types

GROUP = cfg.OptGroup("green_sampler", help="The sampler. Read from the nova.conf of nova-green-compute.")

OPTS = [
    cfg.StrOpt(
        "meter",
        default="auto",
        help="Where watts come from: `hwmon` (the ACPI power meter), `ipmi`, `rapl`, `kepler`, "
        "`scaphandre`, `model` (made up, for demos), or another driver in the `nova_green.meters` namespace. "
        "`auto` takes the first of hwmon, ipmi and rapl that works. "
        "With `none` the host publishes its load only.",
    ),
    cfg.StrOpt(
        "load_source",
        default="auto",
        ignore_case=True,
        choices=[
            ("auto", "libvirt if it answers, else proc."),
            ("libvirt", "A read-only libvirt-python connection to `[libvirt] connection_uri`."),
            ("proc", "/proc/stat."),
            ("driver", "Nova's virt driver."),
        ],
        help="Where CPU load comes from.",
    ),
    cfg.FloatOpt("interval_s", default=10.0, min=0.01, max=3600, help="Seconds between samples."),
    cfg.FloatOpt(
        "report_interval_s",
        default=60.0,
        min=0.01,
        max=86_400,
        help="Seconds between reports to the controller, whose reply is the host's power curve.",
    ),
    cfg.FloatOpt(
        "usage_interval_s",
        default=900.0,
        min=0,
        max=86_400,
        help="Seconds between accounts of the energy by server, which go with a report. A restart of "
        "nova-compute loses what has not been sent.",
    ),
    cfg.FloatOpt(
        "meter_lag_s",
        min=0,
        max=3600,
        help="Watts are paired with the load of this many seconds earlier. The default is 2 for hwmon and "
        "ipmi, and 0 for the others.",
    ),
    cfg.FloatOpt(
        "smoothing_s",
        default=30.0,
        min=0,
        max=3600,
        help="Load and watts are averaged over this many seconds, and over one interval at least.",
    ),
    cfg.StrOpt(
        "dmi_path",
        default="/sys/class/dmi/id",
        help="The directory with `product_uuid` and `product_serial`, by which the host's BMC is recognised. "
        "If they cannot be read, libvirt is asked.",
    ),
    cfg.StrOpt(
        "ipmi_command",
        default="ipmitool",
        secret=True,
        help="The command that ipmitool's arguments are added to, such as `sudo -n /usr/bin/ipmitool`. It "
        "is split into words as a shell would, but no shell runs it.",
    ),
    cfg.FloatOpt(
        "ipmi_timeout_s", default=30.0, min=0.1, max=3600, help="Seconds after which ipmitool is stopped."
    ),
    cfg.ListOpt(
        "ipmi_sensors",
        default=[],
        help="Names of watts sensors whose sum is the whole server's power. By default DCMI is tried, then "
        "a sensor for the whole server, then the sum of the supplies' inputs.",
    ),
    cfg.BoolOpt(
        "ipmi_trust_deactivated",
        default=False,
        help="Use a DCMI reading that is marked `deactivated`. Some OpenBMC builds mark real readings so.",
    ),
    cfg.URIOpt(
        "exporter_url",
        schemes=["http", "https"],
        help="The metrics page of this host's Kepler or Scaphandre. The defaults are "
        "http://127.0.0.1:28282/metrics and http://127.0.0.1:8080/metrics.",
    ),
    cfg.ListOpt(
        "model_power_w",
        item_type=types.Float(),
        default=[],
        help="The model meter's curve: 11 watts, at 0%, 10%, ... 100% load.",
    ),
    cfg.FloatOpt(
        "model_noise_w",
        default=2.0,
        min=0,
        max=1000,
        help="Standard deviation of the model meter's noise, in watts.",
    ),
]
