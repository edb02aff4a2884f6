"""Curves and their sample windows."""

import sqlalchemy as sa
from alembic import op

revision = "001"
down_revision = None


def upgrade() -> None:
    # MariaDB commits each CREATE, so a controller killed between the two must be able to start again.
    op.create_table(
        "curves",
        sa.Column("host", sa.String(255), primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("scope", sa.String(32)),
        sa.Column("cpus", sa.Integer, nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("power_w", sa.JSON(none_as_null=True)),
        sa.Column("samples", sa.Integer, nullable=False),
        sa.Column("fitted_at_s", sa.Double, nullable=False),
        sa.Column("pending", sa.LargeBinary, nullable=False),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )
    op.create_table(
        "sample_windows",
        sa.Column("host", sa.String(255), primary_key=True),
        sa.Column("samples", sa.LargeBinary, nullable=False),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )
