"""The tables of the energy accounts. Each binary column holds packed records of `accounts.hours`."""

import sqlalchemy as sa

from nova_green.db.models import METADATA

# Any controller adds to `sampled`. The leader writes the rest.
HOST_DAYS = sa.Table(
    "host_days",
    METADATA,
    sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("host", sa.String(255), primary_key=True),
    sa.Column("zone", sa.String(255), nullable=False),
    sa.Column("sampled", sa.LargeBinary),
    sa.Column("observed", sa.LargeBinary),
    sa.Column("machine", sa.LargeBinary),
    sa.Column("energy_kwh", sa.Double, nullable=False),
    sa.Column("metered_kwh", sa.Double, nullable=False),
    sa.Column("has_changed", sa.Boolean, nullable=False),  # since the two sums were made
    mysql_charset="utf8mb4",
)

# The sums of a day's hours, so that totals need no unpacking.
SUMS = (
    *("baseline_kwh", "used_kwh", "metered_kwh", "would_save_kwh"),
    *("sleep_kwh", "consolidation_kwh", "deferral_kwh"),
)

ZONE_DAYS = sa.Table(
    "zone_days",
    METADATA,
    sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("zone", sa.String(255), primary_key=True),
    sa.Column("accounts", sa.LargeBinary),
    sa.Column("noted", sa.LargeBinary),
    *(sa.Column(name, sa.Double, nullable=False, server_default="0") for name in SUMS),
    mysql_charset="utf8mb4",
)

# What tenants can have noticed. It outlives the actions that it is counted from.
TENANT_DAYS = sa.Table(
    "tenant_days",
    METADATA,
    sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
    *(sa.Column(name, sa.Integer, nullable=False) for name in ("requests_held", "requests_refused", "moves")),
    mysql_charset="utf8mb4",
)

RATES = sa.Table(
    "rates",
    METADATA,
    sa.Column("kind", sa.String(32), primary_key=True),
    sa.Column("zone", sa.String(255), primary_key=True),
    sa.Column("since_day", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("value", sa.Double, nullable=False),
    mysql_charset="utf8mb4",
)
