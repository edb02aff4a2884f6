"""[green_sampler]: measuring load and power on a compute host."""

from oslo_config import cfg, types

from nova_green.core.units import DAY_S, HOUR_S

GROUP = cfg.OptGroup(
    "green_sampler",
    help="These options control how a compute host measures its load and power. nova-green-compute and "
    "`nova-green curve calibrate` read them from the host's nova.conf.",
)

OPTS = [
    cfg.StrOpt(
        "meter",
        default="auto",
        help="The sampler reads the host's power from this meter. Give `hwmon` (the ACPI power meter), "
        "`ipmi`, `rapl`, `kepler`, `scaphandre`, `model` (simulated, for demos), or another driver "
        "from the entry point group `nova_green.meters`. `auto` takes the first of `hwmon`, `ipmi` "
        "and `rapl` that works. With `none`, the host publishes only its load.",
    ),
    cfg.StrOpt(
        "load_source",
        default="auto",
        ignore_case=True,
        choices=[
            ("auto", "Use libvirt if it answers, and otherwise /proc/stat."),
            ("libvirt", "Ask libvirt, through a read-only connection to `[libvirt] connection_uri`."),
            ("proc", "Read /proc/stat."),
            ("driver", "Ask Nova's virt driver."),
        ],
        help="The sampler reads the host's CPU load from this source.",
    ),
    cfg.FloatOpt(
        "interval_s",
        default=10.0,
        min=0.01,
        max=HOUR_S,
        help="The sampler measures load and power this often, in seconds.",
    ),
    cfg.FloatOpt(
        "report_interval_s",
        default=60.0,
        min=0.01,
        max=DAY_S,
        help="The sampler sends its samples to the controller this often, in seconds. The reply contains "
        "the host's power curve.",
    ),
    cfg.FloatOpt(
        "usage_interval_s",
        default=900.0,
        min=0,
        max=DAY_S,
        help="The sampler adds the energy used by each server to a report this often, in seconds.",
    ),
    cfg.FloatOpt(
        "meter_lag_s",
        min=0,
        max=HOUR_S,
        help="Each power reading is paired with the load of this many seconds earlier, because some meters "
        "respond late. The default is 2 for `hwmon` and `ipmi`, and 0 for the other meters.",
    ),
    cfg.FloatOpt(
        "meter_window_s",
        min=0,
        max=HOUR_S,
        help="Set this if each reading of the meter is an average over this many seconds. The reading is "
        "then paired with the average load of the same time. By default, `hwmon` asks its firmware, and is "
        "not used if the answer is more than 30. For the other meters, the default is 0.",
    ),
    cfg.FloatOpt(
        "smoothing_s",
        default=30.0,
        min=0,
        max=HOUR_S,
        help="Load and power are averaged over this many seconds, but over at least one `interval_s`.",
    ),
    cfg.StrOpt(
        "dmi_path",
        default="/sys/class/dmi/id",
        help="The sampler reads the files `product_uuid` and `product_serial` in this directory. The "
        "controller uses their values to recognise the host's BMC. If the files cannot be read, the "
        "sampler asks libvirt.",
    ),
    cfg.StrOpt(
        "ipmi_command",
        default="ipmitool",
        secret=True,
        help="The `ipmi` meter runs this command, such as `sudo -n /usr/bin/ipmitool`, and adds ipmitool's "
        "arguments to it. The command is split into words as a shell would split it, but no shell "
        "runs it.",
    ),
    cfg.FloatOpt(
        "ipmi_timeout_s",
        default=30.0,
        min=0.1,
        max=HOUR_S,
        help="The `ipmi` meter stops ipmitool if it has not finished after this many seconds.",
    ),
    cfg.ListOpt(
        "ipmi_sensors",
        default=[],
        help="The `ipmi` meter adds up the watts of the sensors with these names, to get the power of the "
        "whole machine. If the list is empty, it tries DCMI, then a sensor for the whole machine, and "
        "then the sum of the power supplies' inputs.",
    ),
    cfg.BoolOpt(
        "ipmi_trust_deactivated",
        default=False,
        help="If true, the `ipmi` meter uses a DCMI reading even if the BMC marks it as `deactivated`. "
        "Some OpenBMC builds mark valid readings in that way.",
    ),
    cfg.URIOpt(
        "exporter_url",
        schemes=["http", "https"],
        help="The `kepler` and `scaphandre` meters read the metrics page at this URL. The default is "
        "`http://127.0.0.1:28282/metrics` for Kepler, and `http://127.0.0.1:8080/metrics` for "
        "Scaphandre.",
    ),
    cfg.StrOpt(
        "kepler_chassis",
        help="The `kepler` meter takes the platform power that has this `chassis_id`. It is needed if Kepler "
        "shows several chassis, such as a blade and its enclosure.",
    ),
    cfg.ListOpt(
        "model_power_w",
        item_type=types.Float(),
        default=[],
        help="The `model` meter follows this power curve. Give 11 values in watts, for 0%, 10%, ... 100% "
        "load.",
    ),
    cfg.FloatOpt(
        "model_noise_w",
        default=2.0,
        min=0,
        max=1000,
        help="The `model` meter adds random noise with this standard deviation, in watts.",
    ),
]
