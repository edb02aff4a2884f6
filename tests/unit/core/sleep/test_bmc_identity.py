import pytest

from nova_green.core.sleep.bmc_identity import mismatch

UUID = "00112233-4455-6677-8899-aabbccddeeff"
OTHER = "00112233-4455-6677-8899-aabbccddeef0"
BLANK = "03000200-0400-0500-0006-000700080009"


@pytest.mark.parametrize(
    "theirs",
    [
        UUID.upper(),
        UUID.replace("-", ""),
        "33221100-5544-7766-8899-aabbccddeeff",
        "ffeeddcc-bbaa-9988-7766-554433221100",
        "ccddeeff-aabb-8899-7766-554433221100",  # IPMI's order, read as SMBIOS's
    ],
)
def test_a_uuid_matches_in_any_byte_order(theirs):
    assert mismatch(UUID, "A1", [BLANK, theirs], ["B2"]) == ""


def test_a_serial_decides_only_without_two_real_uuids():
    assert OTHER in mismatch(UUID, "AB12", [OTHER], ["AB12"])
    assert (
        mismatch(UUID, "AB12", [BLANK], ["CN7", " ab12 "]) == mismatch(None, "AB12", [OTHER], ["AB12"]) == ""
    )
    assert "AB13" in mismatch(None, "AB12", [], ["AB13"])
    assert "only a UUID" in mismatch(UUID, None, [], ["AB12"])
    assert "the BMC reports no" in mismatch(UUID, "AB12", [], [])


@pytest.mark.parametrize(
    "value",
    [
        *("0" * 32, "F" * 32, BLANK, "00020003-0004-0005-0006-000700080009"),
        *(
            "",
            " ",
            "To Be Filled By O.E.M.",
            "Default string",
            "0123456789",
            "N/A",
            "Not Specified",
            "........",
        ),
    ],
)
def test_placeholders_never_match(value):
    serial = None if "-" in value else value
    assert "the host reports no" in mismatch(value, serial, [value], [serial or ""])
