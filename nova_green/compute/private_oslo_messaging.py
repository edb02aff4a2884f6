"""PRIVATE API of oslo.messaging on a compute host. tests/unit/test_private_parts.py checks it."""

from oslo_config import cfg
from oslo_messaging._metrics.client import oslo_messaging_metrics


def register_client_options(config: cfg.ConfigOpts) -> None:
    """Every RPC call reads these, but the library of most releases registers them only on `cfg.CONF`."""
    config.register_opts(oslo_messaging_metrics, group="oslo_messaging_metrics")
