"""The fakes must take the same calls as the real gateway, or tests on them prove nothing."""

import inspect

import pytest

from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.protocol import CloudGateway
from tests.support.moving_cloud import MovingCloud
from tests.support.toy_cloud import ToyCloud
from tests.unit.controller.site.test_hosts import SiteCloud

METHODS = {name for name in vars(CloudGateway) if not name.startswith("_")}
FOR_MIGRATION = {
    "servers",
    "server",
    "server_groups",
    "live_migrations",
    "live_migrate",
    "cold_migrations",
    "cold_migrate",
    "confirm_migration",
    "holdings",
    "mark_draining",
}
FOR_OVERHEATING = {"disable_overheated"}
EXPECTED = {
    Gateway: METHODS,
    ToyCloud: METHODS - FOR_MIGRATION - FOR_OVERHEATING,
    MovingCloud: METHODS - FOR_OVERHEATING,
    SiteCloud: METHODS - FOR_MIGRATION,
}


@pytest.mark.parametrize("kind", EXPECTED)
def test_it_has_the_methods_of_the_protocol(kind):
    own = {name for name in METHODS if getattr(kind, name, None) not in (None, getattr(CloudGateway, name))}
    assert own >= EXPECTED[kind]


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in EXPECTED for name in sorted(EXPECTED[kind])]
)
def test_a_method_takes_the_arguments_of_the_protocol(kind, name):
    wanted, found = (
        inspect.signature(getattr(one, name)).parameters.values() for one in (CloudGateway, kind)
    )
    assert [one.default for one in found] == [one.default for one in wanted]
    for theirs, ours in zip(found, wanted, strict=True):
        assert theirs.kind == theirs.POSITIONAL_OR_KEYWORD
        assert ours.kind == ours.POSITIONAL_ONLY or theirs.name == ours.name
