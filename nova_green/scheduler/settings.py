"""Nova's configuration, with our group on it, and logging that does not repeat itself."""

import logging
from typing import Any

import nova.conf

from nova_green import conf
from nova_green.conf.spelling import warn_inside_nova

LOG = logging.getLogger("nova_green.scheduler")

CONF = nova.conf.CONF
conf.register(CONF, conf.green)
# Nova imports this module for `available_filters` even if it never builds one of our classes.
conf.repair(CONF, conf.green)
warn_inside_nova(CONF)


class LogOnce:
    """Logs each message template once, as a fault on the request path would repeat with every boot."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def __call__(self, level: int, template: str, *args: Any, exc_info: bool = False) -> None:
        if template not in self._seen:
            self._seen.add(template)
            LOG.log(level, template, *args, exc_info=exc_info)
