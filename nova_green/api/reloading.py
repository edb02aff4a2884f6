"""The API's checks of its configuration, and its reload on SIGHUP."""

import logging
import signal
import threading

from oslo_config import cfg

from nova_green import conf as options
from nova_green.conf.mistakes import Mistake, refuse, value_mistakes
from nova_green.conf.reloading import ServiceConfig, in_foreground, listed, reload_logging
from nova_green.conf.spelling import for_our_services, name_mistakes
from nova_green.errors import GreenError

LOG = logging.getLogger(__name__)

# Each request reads these afresh.
LIVE = options.activation, options.jobs, options.pools


def check(conf: cfg.ConfigOpts) -> None:
    """The controller's programs and files are not looked for, as the API may run on another machine."""
    groups = *LIVE, options.api, options.database
    options.register(conf, *groups)
    mistakes: list[Mistake] = [*for_our_services(name_mistakes(conf)), *value_mistakes(conf, *groups)]
    refuse(mistakes)


def reload(conf: ServiceConfig) -> None:
    try:
        check(fresh := conf.read_again())
        changes = conf.changes_in(fresh)
        reload_logging(conf)
    except GreenError as error:
        LOG.error("The reload is refused, and the old settings stay in force: %s", error)
        return
    live = {name for name in changes if name[0] in [module.GROUP.name for module in LIVE]}
    conf.put_in_force(fresh, live)
    LOG.info("Reloaded the configuration. Changed options: %s", listed(live) or "none")
    if changes - live:
        LOG.warning("A restart is needed for %s", listed(changes - live))


def reload_on_sighup(conf: ServiceConfig) -> None:
    one_at_a_time = threading.Lock()

    def in_turn() -> None:
        with one_at_a_time:
            reload(conf)

    if not in_foreground():
        signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=in_turn, daemon=True).start())
