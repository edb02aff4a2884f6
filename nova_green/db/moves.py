"""The migrations of the last day, and any older one that is still unresolved."""

from dataclasses import asdict, replace

import sqlalchemy as sa

from nova_green.core.records import Action, Move
from nova_green.db import actions as db_actions
from nova_green.db import settings
from nova_green.db.database import Database
from nova_green.db.host_reports import from_json
from nova_green.db.models import MOVES

# Built once, as they run in every cycle.
_ALL = MOVES.select().order_by(MOVES.c.id)
_OPEN = _ALL.where(MOVES.c.open)
_PURGE = MOVES.delete().where(~MOVES.c.open & (MOVES.c.started_s < sa.bindparam("before_s")))


def load_moves(database: Database, only_open: bool = False) -> list[Move]:
    with database.transaction() as connection:
        return [
            from_json(Move, {**row.move, "id": row.id, "revision": row.revision})
            for row in connection.execute(_OPEN if only_open else _ALL)
        ]


def save_move(database: Database, move: Move, *actions: Action, leader: str | None) -> Move:
    """As `hosts.save_record`. A new move is refused during maintenance."""
    values = asdict(move)
    del values["id"], values["revision"]
    row = {"revision": move.revision + 1, "started_s": move.started_s, "open": move.is_open, "move": values}
    with database.transaction() as connection:
        settings.fence(connection, leader, outside_maintenance=not move.revision)
        unchanged = (MOVES.c.id == move.id) & (MOVES.c.revision == move.revision)
        if not move.revision:
            move = replace(move, id=connection.execute(MOVES.insert(), row).lastrowid)
        elif not connection.execute(MOVES.update().where(unchanged).values(row)).rowcount:
            raise settings.Conflict(f"the move of {move.server} has changed")
        db_actions.insert_actions(connection, actions)
    return replace(move, revision=move.revision + 1)


def purge_moves(database: Database, before_s: float) -> None:
    with database.transaction() as connection:
        connection.execute(_PURGE, {"before_s": before_s})
