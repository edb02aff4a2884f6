"""devstack and Kolla give pip a release's upper constraints, so our requirements must allow each pin."""

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tools import constraints

TABLE = constraints.read_table()
# OpenStack pins no onnxruntime, but later ones need a newer protobuf than 2024.1 and 2024.2 allow.
LAST_ONNXRUNTIME_FOR_PROTOBUF_4 = "1.26.0"
PUBLISHED = (
    "# A comment\nPyYAML===6.0.1\noslo.log===5.5.1\n\n"
    "numpy===1.26.4;python_version>='3.9'\nnumpy===1.24.4;python_version=='3.8'\n"
)


def test_the_releases_and_extras_that_we_promise():
    assert list(TABLE) == ["2024.1", "2024.2", "2025.1", "2025.2", "2026.1", "master"]
    assert [one for one in TABLE if "controller" not in constraints.extras_for(one)] == ["2024.1", "2024.2"]


@pytest.mark.parametrize("release", TABLE)
def test_we_allow_every_pin(release):
    requirements = constraints.requirements_of(constraints.extras_for(release))
    # A new library needs a row, even if OpenStack does not pin it.
    assert {canonicalize_name(one.name) for one in requirements} <= TABLE[release].keys()
    assert constraints.refused(requirements, TABLE[release]) == {}


def test_we_allow_an_onnxruntime_that_fits_the_oldest_pins():
    pins = {"onnxruntime": LAST_ONNXRUNTIME_FOR_PROTOBUF_4}
    assert constraints.refused(constraints.requirements_of([]), pins) == {}


def test_a_floor_above_a_pin_and_a_cap_below_one_are_found():
    requirements = map(Requirement, ["sushy>=5.14", "Oslo.Service[threading]<4", "pymodbus>=3", "tooz>=6"])
    assert constraints.refused(list(requirements), TABLE["2025.1"]).keys() == {"sushy", "oslo-service"}


def test_a_table_that_is_out_of_date_is_found():
    in_table = {"pyyaml": "6.0.1", "numpy": "1.26.4", "oslo-log": "5.5.0", "tooz": "6.2.0", "pymodbus": "-"}
    assert constraints.differences(in_table, constraints.pins_in(PUBLISHED)) == [
        "oslo-log is 5.5.1, but the table has 5.5.0",
        "tooz is -, but the table has 6.2.0",
    ]


@pytest.mark.parametrize("nova", constraints.NOVAS)
def test_each_novas_test_environment_allows_the_demo(nova):
    lines = constraints.constraints_for_nova(nova)
    exact = constraints.pins_in("\n".join(line for line in lines if "==" in line and "*" not in line))
    assert constraints.refused(constraints.requirements_of(["demo"]), exact | {"nova": f"{nova}.0"}) == {}
    assert exact["oslo-messaging"] == TABLE[constraints.NOVAS[nova][0]]["oslo-messaging"]


def test_a_missing_file_is_named(tmp_path, capsys):
    assert constraints.main(["check", "--files", str(tmp_path)]) == 1
    assert str(tmp_path / "2024.1.txt") in capsys.readouterr().err
