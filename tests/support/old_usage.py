"""A database as revision 011 left it, with usage in rows."""

import alembic.command
import sqlalchemy as sa

from nova_green.db.database import _alembic_config

COLUMNS = ("day", "host", "server", "project_id", "energy_kwh", "co2_kg", "rated_kwh", "partial_kwh")


def write_old_usage(database, batches):
    """Each batch is a list of tuples of COLUMNS."""
    config, table = _alembic_config(), sa.table("energy_usage", *map(sa.column, COLUMNS))
    with database.transaction() as connection:
        config.attributes["connection"] = connection
        alembic.command.upgrade(config, "011")
    for rows in batches:
        with database.transaction() as connection:
            connection.execute(table.insert(), [dict(zip(COLUMNS, row, strict=True)) for row in rows])
