"""Usage is packed into blocks and gains vCPU-hours, and projects get names and totals."""

import sqlalchemy as sa
from alembic import op

from nova_green.db.engines import MYSQL
from nova_green.db.usage_blocks import open_days, pack_day

revision = "012"
down_revision = "011"

OPEN_DAYS = 2  # a controller of an earlier release may be adding to the latest days' rows


def upgrade() -> None:
    # MariaDB commits each step, so an upgrade that was cut short has done some of them.
    connection = op.get_bind()
    op.create_table(
        "usage_blocks",
        sa.Column("kind", sa.String(16), primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("first_day", sa.Integer, nullable=False),
        sa.Column("last_day", sa.Integer, nullable=False),
        sa.Column("mark", sa.String(16), nullable=False),
        sa.Column("data", sa.LargeBinary(2**24 - 1), nullable=False),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )
    op.create_table(
        "usage_projects",
        sa.Column("project_id", sa.String(64), primary_key=True),
        sa.Column("name", sa.String(255)),
        sa.Column("energy_kwh", sa.Double, nullable=False),
        sa.Column("co2_kg", sa.Double),
        sa.Column("cost", sa.Double),
        sa.Column("expired", sa.JSON(none_as_null=True)),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )
    for name in ("vcpu_h", "unmetered_vcpu_h"):
        if name not in {one["name"] for one in sa.inspect(connection).get_columns("energy_usage")}:
            op.add_column("energy_usage", sa.Column(name, sa.Double, nullable=False, server_default="0"))

    is_mysql = connection.dialect.name in MYSQL
    for day in open_days(connection)[:-OPEN_DAYS]:
        pack_day(connection, day)
        if is_mysql:
            # A day is either rows or a block. One transaction for all would be too large for Galera.
            connection.exec_driver_sql("COMMIT")
    if is_mysql and connection.scalar(sa.text("SELECT count(*) FROM usage_blocks")):
        op.execute("ALTER TABLE energy_usage FORCE")  # InnoDB gives space back only when it rebuilds a table
