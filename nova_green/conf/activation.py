"""[green_activation]: host sleep."""

from oslo_config import cfg

from nova_green.core.sleep.settings import ActivationSettings
from nova_green.core.units import DAY_S, HOUR_S

GROUP = cfg.OptGroup(
    "green_activation",
    help="These options control host sleep. nova-green-controller reads them from nova-green.conf. "
    "nova-green-api reads `sensor_interval_s`, and `nova-green rescue` reads the options for "
    "waking hosts.",
)

_DEFAULT = ActivationSettings()


def _seconds(name: str, default: float, text: str, minimum: float = 0) -> cfg.Opt:
    return cfg.FloatOpt(name, default=default, min=minimum, help=text)


OPTS = [
    cfg.StrOpt(
        "mode",
        default="advise",
        choices=[
            ("advise", "Record which hosts would sleep and what that would save, but switch none off."),
            ("act", "Switch hosts off and on, if they are in an aggregate that has `green:managed=true`."),
        ],
        help="This decides whether hosts are really put to sleep. Both modes need credentials in "
        "[green_nova]. Users' jobs are started in both modes.",
    ),
    cfg.StrOpt(
        "inventory",
        help="This is the path of the TOML file that lists each host's BMC. It is required with `mode = "
        "act`. A host that is not in the file is never switched off.",
    ),
    cfg.StrOpt(
        "coordination_url",
        secret=True,
        help="This is the tooz URL of the lock that lets only one controller act at a time. The default is "
        "a lock file for this cloud in the temporary directory, which works only if all controllers are "
        "on one machine.",
    ),
    _seconds(
        "interval_s",
        _DEFAULT.interval_s,
        "The controller starts a cycle this often, in seconds. In each cycle it reads the state of "
        "the cloud and decides what to do.",
        0.1,
    ),
    _seconds(
        "min_empty_s", _DEFAULT.min_empty_s, "A host must be empty for this many seconds before it may sleep."
    ),
    _seconds("min_on_s", _DEFAULT.min_on_s, "A host stays on for at least this many seconds after it wakes."),
    _seconds(
        "min_off_s",
        _DEFAULT.min_off_s,
        "A host stays off for at least this many seconds. It is woken sooner if no headroom is left, "
        "a request needs it, a host is lost, or you ask for it.",
    ),
    _seconds(
        "max_sleep_s",
        _DEFAULT.max_sleep_s,
        "A host is woken after it has slept for this many seconds, so that it can take updates and "
        "show that it still wakes.",
        1,
    ),
    cfg.IntOpt(
        "max_sleeps_per_hour",
        min=0,
        help="At most this many hosts are put to sleep in one hour. The default is a quarter of the hosts, "
        "but at least 10.",
    ),
    cfg.IntOpt(
        "max_wakes_per_hour",
        min=0,
        help="At most this many hosts are woken in one hour. The default is a quarter of the hosts, but at "
        "least 10. Wakes that restore the headroom count towards this limit, but the limit never "
        "delays them.",
    ),
    cfg.IntOpt(
        "burst_history_h",
        default=_DEFAULT.burst_history_h,
        min=1,
        max=24 * 31,
        help="The controller remembers bursts of new servers for this many hours, and sizes the headroom "
        "from them.",
    ),
    cfg.FloatOpt(
        "burst_quantile",
        default=_DEFAULT.burst_quantile,
        min=0,
        max=1,
        help="The headroom is 1.5 times a burst of new servers. The controller takes the largest burst of "
        "each remembered hour, and uses this quantile of them, so 1 means the largest of all. A lower "
        "value saves energy, but Nova then refuses more servers.",
    ),
    cfg.FloatOpt(
        "lean_burst_quantile",
        default=_DEFAULT.lean_burst_quantile,
        min=0,
        max=1,
        help="While every scheduler holds requests, the headroom is this quantile of the hours' largest "
        "bursts, with no margin. A lower value saves energy, but more requests then wait for a host.",
    ),
    cfg.BoolOpt(
        "lean_bursts",
        default=_DEFAULT.lean_bursts,
        help="If false, no headroom is kept for bursts while every scheduler holds requests. Each request "
        "that fits no awake host then waits for one, so this suits only hosts that wake in seconds.",
    ),
    cfg.IntOpt(
        "max_held_requests",
        default=32,
        min=0,
        help="At most this many requests are held at once, in the whole cloud. Each keeps a thread of a "
        "nova-conductor busy, so keep this at no more than half of its `executor_thread_pool_size`. "
        "Hosts are still woken for a request over the limit, but it is refused with a time to try again.",
    ),
    cfg.IntOpt(
        "max_held_requests_per_project",
        default=16,
        min=0,
        help="At most this many requests of one project are held at once. A request for several servers "
        "counts as one.",
    ),
    cfg.IntOpt(
        "min_awake_hosts",
        default=0,
        min=0,
        help="At least this many hosts stay awake in each availability zone. The metadata "
        "`green:min_awake_hosts` sets such a minimum for the hosts of one aggregate.",
    ),
    cfg.BoolOpt(
        "evacuation_reserve",
        default=_DEFAULT.evacuation_reserve,
        help="If true, the headroom also has space for the servers of the fullest host, so that they can "
        "be evacuated. This applies in each cell, zone and aggregate.",
    ),
    _seconds(
        "warm_up_s",
        _DEFAULT.warm_up_s,
        "No host sleeps until the controller has watched bursts of new servers for this many seconds.",
    ),
    _seconds(
        "wake_time_s",
        300,
        "The controller assumes that a host needs this many seconds to wake, until it has measured a "
        "real wake.",
    ),
    _seconds(
        "settle_s",
        60,
        "After Placement has stopped offering a disabled host, the controller waits this many seconds "
        "before it checks that the host is empty. The value must exceed the longest time that "
        "nova-scheduler spends on a request.",
    ),
    _seconds(
        "shutdown_timeout_s",
        600,
        "If a host still runs this many seconds after it was asked to shut down, it is returned to service.",
        1,
    ),
    _seconds("wake_timeout_s", 900, "An attempt to wake a host counts as failed after this many seconds.", 1),
    _seconds(
        "retry_s",
        60,
        "The controller waits this many seconds before it repeats a refused power-on or a failed "
        "after-wake command.",
        0.1,
    ),
    cfg.IntOpt(
        "max_wake_attempts",
        default=3,
        min=1,
        help="A host is put in quarantine after this many failed attempts to wake it. It then does not "
        "sleep again until you run `nova-green host clear`.",
    ),
    _seconds(
        "veto_hold_s",
        HOUR_S,
        "A host stays awake for this many seconds after a failed check or a failed before-sleep "
        "command has cancelled its sleep.",
    ),
    _seconds(
        "manual_hold_s",
        DAY_S,
        "A host stays awake for this many seconds after someone else has powered it on or enabled it.",
    ),
    cfg.IntOpt(
        "breaker_failures",
        default=3,
        min=1,
        help="The circuit breaker opens when there have been this many failures within `breaker_window_s`. "
        "While it is open, no host goes to sleep.",
    ),
    _seconds(
        "breaker_window_s", HOUR_S, "A failure counts towards `breaker_failures` for this many seconds."
    ),
    cfg.MultiStrOpt(
        "before_sleep_command",
        default=[],
        help="The controller runs this command on its own machine, when a host is disabled and empty and "
        "is about to shut down. The host's name is added as the last argument. If the command fails, "
        "the sleep is cancelled. The command is split into words as a shell would split it, but no "
        "shell runs it. Repeat the option for several commands.",
    ),
    cfg.MultiStrOpt(
        "after_wake_command",
        default=[],
        help="The controller runs this command when nova-compute is up again on a host, or when a sleep is "
        "cancelled. It is run in the same way as `before_sleep_command`. The host stays disabled "
        "until all such commands have succeeded. A command may run more than once, so make it safe to "
        "repeat.",
    ),
    _seconds(
        "command_timeout_s",
        300,
        "A before-sleep or after-wake command is stopped after this many seconds, and counts as failed.",
        0.1,
    ),
    _seconds(
        "sensor_interval_s",
        300,
        "The controller reads the power and temperature sensors of each BMC this often, in seconds. "
        "With 0, it never reads them. Give nova-green-api the same value, because it uses it to tell "
        "when a reading is stale.",
    ),
    cfg.FloatOpt(
        "sleep_w",
        default=10,
        min=0,
        help="A sleeping host is assumed to draw this many watts. The controller uses the value to "
        "estimate savings and the power of a site.",
    ),
    cfg.IntOpt(
        "keep_actions_days",
        default=90,
        min=1,
        help="The record of an action is deleted after this many days.",
    ),
    cfg.StrOpt(
        "notification_exchange",
        default="nova",
        help="The controller listens on this exchange for Nova's notifications of failed builds. Set it to "
        "the value of Nova's `control_exchange`.",
    ),
    cfg.ListOpt(
        "notification_topics",
        default=["versioned_notifications", "notifications"],
        help="The controller listens on these topics for Nova's notifications of failed builds. It has its "
        "own queue, so other consumers lose no messages.",
    ),
]
