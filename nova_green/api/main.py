"""The `nova-green-api` program."""

import sys
from importlib.metadata import version

from oslo_config import cfg
from oslo_log import log

from nova_green import conf as options
from nova_green.errors import GreenError, missing_extra


def configure(argv: list[str] | None) -> cfg.ConfigOpts:
    conf = cfg.ConfigOpts()
    log.register_options(conf)
    options.register(conf, options.api)
    conf(argv, project="nova-green", prog="nova-green-api", version=version("nova-green"))
    log.set_defaults(default_log_levels=[*log.get_default_log_levels(), "alembic.runtime.plugins=WARN"])
    log.setup(conf, "nova-green")
    return conf


def main(argv: list[str] | None = None) -> int:
    try:
        _serve(configure(argv))
    except (GreenError, cfg.Error) as error:
        print(f"nova-green-api: {error}", file=sys.stderr)
        return 1
    return 0


def _serve(conf: cfg.ConfigOpts) -> None:
    try:
        from nova_green.api.server import serve
    except ImportError as error:
        raise missing_extra(error, "controller") from error
    serve(conf)
