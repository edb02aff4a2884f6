"""Programs that print too much."""

import pytest

from nova_green.drivers.power import BmcError
from nova_green.drivers.power.command import CommandBmc


def running(script):
    return CommandBmc(
        **{f"{name}_command": ["sh", "-c", script] for name in ("on", "off", "status", "identity")}
    )


@pytest.mark.parametrize(
    ("script", "limit"),
    [("yes on", "16 MiB"), ("yes >&2", "16 MiB"), ("yes off | head -n 99999; echo on", "64 KiB")],
)
def test_endless_output_is_an_error(script, limit):
    with pytest.raises(BmcError, match=f"status_command printed more than the limit of {limit}"):
        running(script).is_on()


def test_an_identity_is_short():
    assert running("seq -f serial=%g 1000").identity() == ((), ("1", "2", "3", "4"))
