"""The energy of each host and zone by the hour, and dated prices and carbon factors."""

import sqlalchemy as sa
from alembic import op

revision = "011"
down_revision = "010"

SUMS = (
    *("baseline_kwh", "used_kwh", "metered_kwh", "would_save_kwh"),
    *("sleep_kwh", "consolidation_kwh", "deferral_kwh"),
)


def upgrade() -> None:
    _create(
        "host_days",
        _day("day"),
        sa.Column("host", sa.String(255), primary_key=True),
        sa.Column("zone", sa.String(255), nullable=False),
        *(sa.Column(name, sa.LargeBinary) for name in ("sampled", "observed", "machine")),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("energy_kwh", "metered_kwh")),
        sa.Column("has_changed", sa.Boolean, nullable=False),
    )
    _create(
        "zone_days",
        _day("day"),
        sa.Column("zone", sa.String(255), primary_key=True),
        *(sa.Column(name, sa.LargeBinary) for name in ("accounts", "noted")),
        *(sa.Column(name, sa.Double, nullable=False, server_default="0") for name in SUMS),
    )
    counts = ("requests_held", "requests_refused", "moves")
    _create("tenant_days", _day("day"), *(sa.Column(name, sa.Integer, nullable=False) for name in counts))
    _create(
        "rates",
        sa.Column("kind", sa.String(32), primary_key=True),
        sa.Column("zone", sa.String(255), primary_key=True),
        _day("since_day"),
        sa.Column("value", sa.Double, nullable=False),
    )


def _day(name: str) -> sa.Column:
    return sa.Column(name, sa.Integer, primary_key=True, autoincrement=False)


def _create(name: str, *columns: sa.Column) -> None:
    # MariaDB commits each step, so an upgrade that was cut short may have made the table.
    if not sa.inspect(op.get_bind()).has_table(name):
        op.create_table(name, *columns, mysql_charset="utf8mb4")
