"""Bookings of capacity."""

import sqlalchemy as sa
from alembic import op

revision = "007"
down_revision = "006"


def upgrade() -> None:
    op.create_table(
        "bookings",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.String(36), nullable=False, unique=True),
        sa.Column("name", sa.String(64), unique=True),
        sa.Column("start_s", sa.Double),
        sa.Column("duration_s", sa.Double, nullable=False),
        sa.Column("booking", sa.JSON, nullable=False),
        sa.Column("status", sa.JSON(none_as_null=True)),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )
