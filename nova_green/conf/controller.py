"""[green_controller]."""

from oslo_config import cfg

GROUP = cfg.OptGroup("green_controller")

OPTS: list[cfg.Opt] = []
