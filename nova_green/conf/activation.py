"""[green_activation]: host sleep."""

from oslo_config import cfg

from nova_green.core.sleep.planner import ActivationSettings

GROUP = cfg.OptGroup("green_activation", help="Putting empty hosts to sleep. Read from nova-green.conf.")

_DEFAULT = ActivationSettings()


def _seconds(name: str, default: float, text: str, minimum: float = 0) -> cfg.Opt:
    return cfg.FloatOpt(name, default=default, min=minimum, help=text)


OPTS = [
    cfg.StrOpt(
        "mode",
        default="advise",
        choices=[
            ("advise", "Record what would be done, and what it would save."),
            ("act", "Switch the hosts of aggregates that have `green:managed=true`."),
        ],
        help="Whether hosts are really put to sleep. Neither mode runs without credentials in [green_nova].",
    ),
    cfg.StrOpt("inventory", help="The file that lists each host's BMC."),
    cfg.StrOpt(
        "coordination_url",
        secret=True,
        help="A tooz URL for the lock that lets one controller act. The default is a lock file in the "
        "temporary directory, which serves controllers on one machine only.",
    ),
    _seconds("interval_s", _DEFAULT.interval_s, "Seconds between cycles.", 0.1),
    _seconds("min_empty_s", _DEFAULT.min_empty_s, "Seconds that a host is empty before it may sleep."),
    _seconds("min_on_s", _DEFAULT.min_on_s, "Seconds that a host stays on after waking."),
    _seconds(
        "min_off_s",
        _DEFAULT.min_off_s,
        "Seconds that a host stays off, unless no spare room is left, a build has failed, a host is lost "
        "or maintenance begins.",
    ),
    _seconds(
        "max_sleep_s",
        _DEFAULT.max_sleep_s,
        "A host is woken after this many seconds, to take updates and to show that it still wakes.",
        1,
    ),
    cfg.IntOpt("max_sleeps_per_hour", min=0, help="The default is a quarter of the hosts, and at least 10."),
    cfg.IntOpt(
        "max_wakes_per_hour",
        min=0,
        help="The default is a quarter of the hosts, and at least 10. Wakes that restore spare capacity "
        "count towards it, but are never held back by it.",
    ),
    cfg.IntOpt(
        "burst_history_h",
        default=_DEFAULT.burst_history_h,
        min=1,
        max=24 * 31,
        help="Spare capacity is sized from the bursts of this many hours.",
    ),
    cfg.FloatOpt(
        "burst_quantile",
        default=_DEFAULT.burst_quantile,
        min=0,
        max=1,
        help="Spare capacity covers 1.5 times the worst burst of this share of those hours. Lower saves "
        "energy, and refuses more servers.",
    ),
    cfg.BoolOpt(
        "evacuation_reserve",
        default=_DEFAULT.evacuation_reserve,
        help="Also keep room for the servers of the fullest host, in each cell, zone and aggregate.",
    ),
    _seconds("warm_up_s", _DEFAULT.warm_up_s, "Seconds of watching bursts before the first host sleeps."),
    _seconds("wake_time_s", 300, "Seconds that a host is taken to need to wake, until one has been timed."),
    _seconds(
        "settle_s",
        60,
        "Seconds between a host leaving Placement's candidates and the proof that it is empty. It must "
        "exceed the longest time that nova-scheduler spends on a request.",
    ),
    _seconds(
        "shutdown_timeout_s",
        600,
        "A host that still runs this many seconds after it was asked to shut down is returned to service.",
        1,
    ),
    _seconds("wake_timeout_s", 900, "Seconds after which an attempt to wake a host has failed.", 1),
    _seconds(
        "retry_s", 60, "Seconds until a refused power-on or a failed after-wake command is retried.", 0.1
    ),
    cfg.IntOpt("max_wake_attempts", default=3, min=1, help="Failed attempts until a host is quarantined."),
    _seconds("veto_hold_s", 3600, "Seconds that a host stays awake after a veto or a failed check."),
    _seconds(
        "manual_hold_s", 86_400, "Seconds that a host stays awake after someone else woke or enabled it."
    ),
    cfg.IntOpt(
        "breaker_failures",
        default=3,
        min=1,
        help="Nothing sleeps while there have been this many failures within `breaker_window_s`.",
    ),
    _seconds("breaker_window_s", 3600, "Seconds for which a failure counts towards the breaker."),
    cfg.MultiStrOpt(
        "before_sleep_command",
        default=[],
        help="Run on the controller, with the host's name as the last argument, once the host is disabled "
        "and empty. Failure is a veto. It is split into words as a shell would, but no shell runs it. Repeat "
        "the option for several commands.",
    ),
    cfg.MultiStrOpt(
        "after_wake_command",
        default=[],
        help="The same, once nova-compute is up again or a sleep is called off. The host stays disabled "
        "until all succeed. They may run more than once.",
    ),
    _seconds("command_timeout_s", 300, "Seconds after which such a command is stopped, and has failed.", 0.1),
    _seconds("sensor_interval_s", 300, "Seconds between readings of each BMC's sensors. 0 reads none."),
    cfg.FloatOpt("sleep_w", default=10, min=0, help="Watts of a sleeping host, for estimates of the saving."),
    cfg.IntOpt("keep_actions_days", default=90, min=1, help="Older actions are removed from the record."),
    cfg.StrOpt(
        "notification_exchange",
        default="nova",
        help="Nova's `control_exchange`, on which it announces failed builds.",
    ),
    cfg.ListOpt(
        "notification_topics",
        default=["versioned_notifications", "notifications"],
        help="The topics of those announcements. We read them through a queue of our own.",
    ),
]
