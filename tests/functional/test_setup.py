"""The lines that `nova-green setup` prints, loaded by Nova's own options and handlers."""

import nova.conf
import pytest
from nova.scheduler import host_manager

from nova_green.ladder import scheduler
from nova_green.scheduler import GreenFilter, GreenWeigher, sender
from tests.support.commands import run_command
from tests.support.printed_lines import paste_lines

CONF = nova.conf.CONF
OWN_CLASSES = """
from nova.scheduler import filters, weights

class RackFilter(filters.BaseHostFilter):
    pass

class RackWeigher(weights.BaseHostWeigher):
    def _weigh_object(self, host, spec):
        return 0.0
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """The classes that a scheduler makes of nova.conf and nova.conf.d."""
    (tmp_path / "nova.conf.d").mkdir()
    (tmp_path / "racks.py").write_text(OWN_CLASSES)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sender.SENDER, "start", lambda: None)
    for reads_database in ("refresh_cells_caches", "_init_aggregates", "_init_instance_info"):
        monkeypatch.setattr(host_manager.HostManager, reads_database, lambda self: None)

    def load():
        CONF.reset()
        CONF([f"--config-file={tmp_path}/nova.conf", f"--config-dir={tmp_path}/nova.conf.d"])
        manager = host_manager.HostManager()
        return [type(one) for one in manager.enabled_filters], [type(one) for one in manager.weighers]

    yield load
    CONF.reset()


@pytest.mark.parametrize(
    ("main", "later"),
    [
        ("", ""),
        (
            "available_filters = nova.scheduler.filters.all_filters\nenabled_filters = IoOpsFilter\n"
            "weight_classes = nova.scheduler.weights.ram.RAMWeigher, racks.RackWeigher\n",
            "available_filters = racks.RackFilter\nenabled_filters = RackFilter,\n  ComputeFilter\n",
        ),
    ],
    ids=["defaults", "own classes"],
)
def test_nova_loads_ours_after_the_operators_own(main, later, load, tmp_path, capsys):
    (tmp_path / "nova.conf").write_text(f"[filter_scheduler]\n{main}")
    (tmp_path / "nova.conf.d/10-racks.conf").write_text(f"[filter_scheduler]\n{later}")
    own_filters, own_weighers = load()
    flags = ["--offline", "--nova-conf", tmp_path / "nova.conf", "--nova-conf", tmp_path / "nova.conf.d"]
    for step, mode in (("shadow", "shadow"), ("weigher", "on")):
        paste_lines(run_command(capsys, "setup", *flags, "--step", step, form="text").out)
        assert load() == ([*own_filters, GreenFilter], [*own_weighers, GreenWeigher])
        assert CONF.green.mode == mode
    assert CONF.filter_scheduler.soft_anti_affinity_weight_multiplier > CONF.green.weight_multiplier


def test_the_assumed_defaults_are_novas(load, tmp_path):
    (tmp_path / "nova.conf").write_text("")
    load()
    options = CONF.filter_scheduler
    assert {name: options[name] for name in scheduler.DEFAULT_CLASSES} == scheduler.DEFAULT_CLASSES
    assert {options[name] for name in scheduler.SOFT_MULTIPLIERS} == {scheduler.DEFAULT_SOFT_MULTIPLIER}
    assert CONF.scheduler.max_placement_results == scheduler.DEFAULT_MAX_PLACEMENT_RESULTS
