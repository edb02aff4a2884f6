"""[green_sampler]."""

from oslo_config import cfg

GROUP = cfg.OptGroup("green_sampler")

OPTS: list[cfg.Opt] = []
