"""What an earlier release stored is read whole, exactly as that release read it."""

import base64
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from nova_green.core.records import Action, Event
from nova_green.core.sleep.bookings import Booking
from nova_green.db import bookings, migrations
from nova_green.db.models import VERSION_TABLE
from nova_green.db.usage import purge_usage
from nova_green.db.usage_format import decode
from nova_green.db.usage_report import Question, usage_report
from tests.unit.compat.stored_files import POLICIES, READERS, scores_of, upgraded_database

FOLDER = Path(__file__).parent / "stored" / "0.1.0"


def expected(name):
    return json.loads((FOLDER / "expected" / f"{name}.json").read_text())


def as_json(value, like):
    """Of an object, only the fields that `like` has: a later release may add more."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        like = like if isinstance(like, dict) else {}
        return {str(key): as_json(one, like.get(str(key))) for key, one in value.items()}
    if isinstance(like, dict):
        return {name: as_json(getattr(value, name), one) for name, one in like.items()}
    if isinstance(value, list | tuple):
        same_length = isinstance(like, list) and len(like) == len(value)
        return [as_json(one, like[place] if same_length else None) for place, one in enumerate(value)]
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, str | Path | ZoneInfo) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value).removeprefix(f"{FOLDER}/")
    return value


@pytest.mark.parametrize("name", READERS)
def test_every_stored_field_is_read(name):
    assert as_json(READERS[name](FOLDER), expected(name)) == expected(name)


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_gives_the_same_scores(name):
    np.testing.assert_allclose(scores_of(FOLDER, name), expected("scores")[name], rtol=1e-4, atol=1e-5)


def test_the_database_is_upgraded_to_the_newest_revision_and_loses_no_row():
    dump = (FOLDER / "database.sql").read_text()
    assert f"INSERT INTO \"{VERSION_TABLE}\" VALUES('006')" in dump
    newest = ScriptDirectory(str(Path(migrations.__file__).parent)).get_current_head()
    with upgraded_database(FOLDER) as database, database.transaction() as connection:
        assert connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")) == newest
        for table in re.findall(r"CREATE TABLE (\w+)", dump):
            rows = connection.scalar(sa.text(f"SELECT count(*) FROM {table}"))
            assert rows == dump.count(f'INSERT INTO "{table}" ') > 0, table


def test_stored_usage_keeps_its_carbon_in_the_monthly_totals():
    with upgraded_database(FOLDER) as database:
        purge_usage(database, 20_000)
        [row] = usage_report(database, Question("host", 0, 20_000)).rows
    assert row.items() >= expected("database")["usage"]["host"][0].items()


def test_the_upgraded_database_takes_bookings():
    booking = Booking(
        "b1", "m1.large", 40, 3600.0, weekly="Mon 09:00", time_zone="Europe/Berlin", name="class"
    )
    with upgraded_database(FOLDER) as database:
        bookings.add_booking(database, booking, Action(0.0, None, Event.BOOKING, "created"), most=1)
        assert bookings.load_bookings(database) == [(booking, None)]


def test_a_block_of_usage_as_revision_012_wrote_it_is_read():
    block = (
        "eJyqVkrOzynNzStWsopWysgvLlHSUUrNSy1Kr4zPLs8AcooSS1JToOzkfKP47HSlWB2l8qLMkpLUPMKagGqL8suBphvpKOUl"
        "5qaC7QEZlWeoFFvLBRCjDkAMjAAxMADEwAAQwyyAGGYCxDATIIaZADHMBIhhJkA/dgJkbw8QwyyAGGYCxDATIIaZADHMBIhh"
        "JkAfVgL03x4wABTkNh8="
    )
    sheet, names = decode(base64.b64decode(block))
    columns = {"host": [1, 300], "energy_kwh": [1.5, 0.1], "rated_kwh": [1.5, 0.05], "co2_kg": [0, 0]}
    assert (as_json(sheet, None), names) == (columns, ["", "cn1"])
