"""Schedulers' decisions and workers, and energy by server."""

import sqlalchemy as sa
from alembic import op

revision = "006"
down_revision = "005"


def upgrade() -> None:
    op.create_table(
        "decisions",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.String(32), nullable=False, unique=True),
        sa.Column("server", sa.String(36), nullable=False),
        sa.Column("host", sa.String(255)),
        sa.Column("preferred", sa.String(255)),
        sa.Column("decision", sa.JSON, nullable=False),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )

    op.create_table(
        "workers",
        sa.Column("scheduler", sa.String(255), primary_key=True),
        sa.Column("pid", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("time_s", sa.Double, nullable=False),
        sa.Column("worker", sa.JSON, nullable=False),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )

    op.create_table(
        "energy_usage",
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("host", sa.String(255), primary_key=True),
        sa.Column("server", sa.String(36), primary_key=True),
        sa.Column("project_id", sa.String(64), nullable=False),
        sa.Column("energy_kwh", sa.Double, nullable=False),
        sa.Column("co2_kg", sa.Double, nullable=False),
        sa.Column("rated_kwh", sa.Double, nullable=False),
        sa.Column("partial_kwh", sa.Double, nullable=False),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )
    op.create_table(
        "usage_batches",
        sa.Column("host", sa.String(255), primary_key=True),
        sa.Column("batch", sa.String(32), nullable=False),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )
    for table, columns in {
        "decisions": ("server", "host", "preferred"),
        "energy_usage": ("project_id",),
    }.items():
        for column in columns:
            op.create_index(f"ix_{table}_{column}", table, [column], if_not_exists=True)
