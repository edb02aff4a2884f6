import json

import pytest

from nova_green.cli.main import main


@pytest.fixture
def rows_of(capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "-f", "json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def scenario_file(tmp_path):
    """With a day of measured sun, which loads faster than the built-in year."""
    hours = [f"2023-07-02T{hour:02}:00,{max(6 - abs(hour - 12), 0)}\n" for hour in range(24)]
    (tmp_path / "pv.csv").write_text("local_time,power_kw\n" + "".join(hours))

    def write(**fields):
        fields = {"version": 1, "base": "multisite", "pv": "pv.csv", "workflows": 60, **fields}
        path = tmp_path / "sites.toml"
        path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items()))
        return path

    return write
