from oslo_config import cfg, generator

from nova_green import conf
from tests.support.data import ROOT

ETC = ROOT / "etc"


def test_the_sample_config_is_current(tmp_path):
    fresh = tmp_path / "sample"
    generator.main(["--config-file", str(ETC / "config-generator.conf"), "--output-file", str(fresh)])
    assert fresh.read_text() == (ETC / "nova-green.conf.sample").read_text(), "run `make config`"


def test_configs_do_not_share_overrides():
    first, second = cfg.ConfigOpts(), cfg.ConfigOpts()
    conf.register(first)
    conf.register(second)
    first.set_override("mode", "off", "green")
    assert second.green.mode == "on"
