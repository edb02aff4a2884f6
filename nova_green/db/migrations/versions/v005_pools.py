"""Pools and their members."""

import sqlalchemy as sa
from alembic import op

revision = "005"
down_revision = "004"


def upgrade() -> None:
    op.create_table(
        "pools",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.String(36), nullable=False, unique=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("project_id", sa.String(64), nullable=False),
        sa.Column("pool", sa.JSON, nullable=False),
        sa.Column("metrics", sa.JSON(none_as_null=True)),
        sa.Column("status", sa.JSON(none_as_null=True)),
        sa.Column("learned", sa.LargeBinary(2**24 - 1)),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )
    op.create_table(
        "pool_members",
        sa.Column("server_id", sa.String(36), primary_key=True),
        sa.Column("project_id", sa.String(64), nullable=False),
        sa.Column("pool_id", sa.String(36)),
        sa.Column("held", sa.Boolean, nullable=False),
        sa.Column("member", sa.JSON, nullable=False),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )
