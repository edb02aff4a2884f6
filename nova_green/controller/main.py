"""The `nova-green-controller` program."""

import sys

from oslo_config import cfg
from oslo_log import log

from nova_green import conf as options
from nova_green.conf.reloading import ServiceConfig
from nova_green.errors import GreenError, missing_extra


def main(argv: list[str] | None = None) -> int:
    conf = ServiceConfig("nova-green-controller")
    log.register_options(conf)
    options.register(conf, options.controller, options.database, options.activation)
    try:
        conf.load(argv)
        # pymodbus logs every failed poll, and we log when a failure begins and ends.
        quiet = ["alembic.runtime.plugins=WARN", "pymodbus=CRITICAL"]
        log.set_defaults(default_log_levels=[*log.get_default_log_levels(), *quiet])
        log.setup(conf, "nova-green")
        return _serve(conf)
    except (GreenError, cfg.Error) as error:
        print(f"nova-green-controller: {error}", file=sys.stderr)
        return 1


def _serve(conf: cfg.ConfigOpts) -> int:
    try:
        from nova_green.controller.service import serve
    except ImportError as error:
        raise missing_extra(error, "controller") from error
    return serve(conf)
