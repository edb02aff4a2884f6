"""Output of ipmitool, written to show each vendor's quirks. The figures are made up."""

import pytest

from nova_green.drivers.meters import MeterError, MeterSetup
from nova_green.drivers.meters.ipmi import IpmiMeter

# The watts are among amperes.
DELL = """\
Current 1        | 60h | ok  | 10.1 | 0.80 Amps
Pwr Consumption  | 61h | ok  |  7.1 | 182 Watts
"""
# There is no total, but only each supply's input.
IBM = """\
PS1 Power In     | 30h | ok  | 10.1 | 104 Watts
PS2 Power In     | 31h | ok  | 10.2 | 121 Watts
"""
# Text follows the unit, a failed supply reads 0 W, and the total comes after the supplies.
HP = """\
UID Light        | 10h | ok  | 23.1 |
Power Supply 1   | 11h | ok  | 10.1 | 140 Watts, Presence detected
Power Supply 2   | 12h | ok  | 10.2 | 0 Watts, Presence detected, Failure detected
Temp 2           | 13h | ns  |  8.1 | Disabled
Power Meter      | 14h | ok  |  7.1 | 152 Watts, Device Enabled
"""
THREE_COLUMNS_WITHOUT_WATTS = """\
System Temp      | 27 degrees C      | ok
FAN1             | 2800 RPM          | ok
FAN2             | no reading        | ns
"""


def dcmi(power_w, state="activated", time="Mon Mar  2 08:00:00 2020\n"):
    return (
        f"\n    Instantaneous power reading: {power_w:>21} Watts\n"
        "    Minimum during sampling period:                 90 Watts\n"
        "    Maximum during sampling period:                410 Watts\n"
        "    Average power reading over sample period:      205 Watts\n"
        f"    IPMI timestamp:                           {time}"
        "    Sampling period:                          00000300 Seconds.\n"
        f"    Power reading state is:                   {state}\n"
    )


def openbmc(power_w):
    """It marks every reading as deactivated, whether or not it is true, and its clock says 1970."""
    return dcmi(power_w, "deactivated", "Thu Jan  1 00:00:00 1970\n")


@pytest.fixture
def read_w(tmp_path):
    """Reads a meter whose ipmitool answers one command, `dcmi` or `sdr`."""

    def read_w(command, text, **options):
        (tmp_path / command).write_text(text)
        (tmp_path / "ipmitool").write_text(f'cat "{tmp_path}/$1"')
        return IpmiMeter(MeterSetup(None, ipmi_command=f"sh '{tmp_path}/ipmitool'", **options)).read_w()

    return read_w


@pytest.mark.parametrize(
    ("command", "text", "power_w"),
    [
        pytest.param("dcmi", dcmi(240), 240, id="dcmi"),
        pytest.param("dcmi", dcmi(175, time="03/02/25 08:00:00 UTC"), 175, id="dcmi with two lines joined"),
        pytest.param("sdr", DELL, 182, id="dell"),
        pytest.param("sdr", IBM, 225, id="ibm"),
        pytest.param("sdr", HP, 152, id="hp"),
    ],
)
def test_the_whole_servers_watts_are_found(read_w, command, text, power_w):
    assert read_w(command, text) == power_w


def test_a_listing_without_watts_is_refused(read_w):
    with pytest.raises(MeterError, match="no sensor"):
        read_w("sdr", THREE_COLUMNS_WITHOUT_WATTS)


def test_openbmcs_reading_is_used_only_if_the_operator_trusts_it(read_w):
    with pytest.raises(MeterError, match="set ipmi_trust_deactivated"):
        read_w("dcmi", openbmc(260))
    assert read_w("dcmi", openbmc(260), ipmi_trust_deactivated=True) == 260


def test_openbmcs_zero_is_never_a_reading(read_w):
    with pytest.raises(MeterError, match="0 W is not plausible"):
        read_w("dcmi", openbmc(0), ipmi_trust_deactivated=True)
