"""The option of a copied [oslo_messaging_rabbit] that our own programs must not follow."""

from oslo_config import cfg
from oslo_messaging import opts

GROUP = "oslo_messaging_rabbit"


def turn_off_queue_manager(conf: cfg.ConfigOpts) -> None:
    """Call before the first transport is made. Our queues then get random names, as they do by default.

    The queue manager looks for `lock_path` in the global configuration, which our programs do not use. And
    with Nova's `processname`, it would reset Nova's counter, and take the name of Nova's own reply queue.
    """
    for group, options in opts.list_opts():  # type: ignore[no-untyped-call,unused-ignore]
        for option in options:
            if (group, option.dest) == (GROUP, "use_queue_manager"):
                conf.register_opt(option, group=GROUP)
                conf.set_override(option.dest, False, group=GROUP)
