"""The `nova-green-api` program."""

import sys

from oslo_config import cfg
from oslo_log import log

from nova_green import conf as options
from nova_green.api import reloading
from nova_green.conf.reloading import ServiceConfig
from nova_green.errors import GreenError, missing_extra


def configure(argv: list[str] | None) -> ServiceConfig:
    conf = ServiceConfig("nova-green-api")
    log.register_options(conf)
    options.register(conf, options.api)
    conf.load(argv)
    log.set_defaults(default_log_levels=[*log.get_default_log_levels(), "alembic.runtime.plugins=WARN"])
    log.setup(conf, "nova-green")
    reloading.check(conf)
    conf.make_live(*reloading.LIVE)
    return conf


def main(argv: list[str] | None = None) -> int:
    try:
        _serve(configure(argv))
    except (GreenError, cfg.Error) as error:
        print(f"nova-green-api: {error}", file=sys.stderr)
        return 1
    return 0


def _serve(conf: ServiceConfig) -> None:
    try:
        from nova_green.api.server import serve
        from nova_green.db.revision import require_synced
    except ImportError as error:
        raise missing_extra(error, "controller") from error
    require_synced(conf)
    reloading.reload_on_sighup(conf)
    serve(conf)
