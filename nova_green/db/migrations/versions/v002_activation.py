"""Host sleep: what hosts and BMCs report, where each host is in its cycle, and the record of actions."""

import sqlalchemy as sa
from alembic import op

revision = "002"
down_revision = "001"


def _create(name: str, *columns: sa.Column) -> None:
    op.create_table(name, *columns, mysql_charset="utf8mb4", if_not_exists=True)


def _host() -> sa.Column:
    return sa.Column("host", sa.String(255), primary_key=True)


def upgrade() -> None:
    _create("host_reports", _host(), sa.Column("report", sa.JSON, nullable=False))
    _create("bmc_readings", _host(), sa.Column("reading", sa.JSON, nullable=False))
    _create("host_views", _host(), sa.Column("view", sa.JSON, nullable=False))
    _create(
        "hosts",
        _host(),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("record", sa.JSON, nullable=False),
    )
    _create(
        "settings",
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
    )
    _create(
        "actions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("time_s", sa.Double, nullable=False),
        sa.Column("host", sa.String(255)),
        sa.Column("action", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("advised", sa.Boolean, nullable=False),
        sa.Column("saving_w", sa.Double),
    )
    for column in ("time_s", "host"):
        op.create_index(f"ix_actions_{column}", "actions", [column], if_not_exists=True)
