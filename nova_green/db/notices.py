"""What each running controller has to tell the operator about its configuration."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nova_green.db.database import Database
from nova_green.db.settings import change_setting, load_setting

SETTING = "notices"  # {key: {"controller": str, "time_s": float, "notices": [the fields of a Notice]}}
CONFIGURATION, INVENTORY = "configuration", "inventory"
# A controller repeats its notices, so that those of a stopped one go away.
REPEAT_S, EXPIRY_S = 60.0, 300.0


class Notice(NamedTuple):
    subject: str
    text: str
    is_failure: bool = False


def save_notices(database: Database, key: str, name: str, notices: Sequence[Notice], now_s: float) -> None:
    """`key` stays the same when the controller restarts, and `name` is shown."""
    entry = {"controller": name, "time_s": now_s, "notices": [notice._asdict() for notice in notices]}

    def change(stored: Any) -> dict[str, Any]:
        others = {other: one for other, one in _fresh(stored, now_s).items() if other != key}
        return others | {key: entry} if notices else others

    change_setting(database, SETTING, change)


def load_notices(database: Database, now_s: float) -> list[dict[str, Any]]:
    entries = _fresh(load_setting(database, SETTING), now_s).values()
    return [{"controller": one["controller"], **notice} for one in entries for notice in one["notices"]]


def _fresh(stored: Any, now_s: float) -> dict[str, Any]:
    return {key: one for key, one in (stored or {}).items() if abs(now_s - one["time_s"]) <= EXPIRY_S}
