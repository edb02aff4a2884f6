import pytest

from nova_green.cli.base import table


@pytest.mark.parametrize("name", ["=1+1", "\t@SUM(A1)", "\uff1d1+1"])
def test_a_name_like_a_formula_is_marked_as_text_only_in_csv(name):
    columns, rows = ("name", "added_w"), [{"name": name, "added_w": -4}]
    assert table(columns, rows, "csv")[1] == [[f"'{name}", -4]]
    assert table(columns, rows, "json")[1] == [[name, -4]]
