"""The tables. Old actions, decisions, usage, jobs and bookings are purged, and only projects' totals stay.

Samples are packed as `curves.window.SAMPLE` records. The schema's revision versions that layout too.
"""

import sqlalchemy as sa

VERSION_TABLE = "green_schema_version"
METADATA = sa.MetaData()

# Small, and written at every report.
CURVES = sa.Table(
    "curves",
    METADATA,
    sa.Column("host", sa.String(255), primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("scope", sa.String(32)),
    sa.Column("cpus", sa.Integer, nullable=False),
    sa.Column("status", sa.String(32), nullable=False),
    sa.Column("power_w", sa.JSON(none_as_null=True)),
    sa.Column("samples", sa.Integer, nullable=False),
    sa.Column("fitted_at_s", sa.Double, nullable=False),
    sa.Column("pending", sa.LargeBinary, nullable=False),
    sa.Column("model", sa.String(255), nullable=False, server_default=""),
    sa.Column("span", sa.Double),  # of the measured loads in `basis`, to find the best peers by
    sa.Column("basis", sa.JSON(none_as_null=True)),
    sa.Index("ix_curves_peers", "model", "scope", "cpus", "span"),
    mysql_charset="utf8mb4",
)

# Up to 48 kB, and touched only by a fit.
SAMPLE_WINDOWS = sa.Table(
    "sample_windows",
    METADATA,
    sa.Column("host", sa.String(255), primary_key=True),
    sa.Column("samples", sa.LargeBinary, nullable=False),
    mysql_charset="utf8mb4",
)


def _by_host(name: str, *columns: sa.Column) -> sa.Table:
    host = sa.Column("host", sa.String(255), primary_key=True)
    return sa.Table(name, METADATA, host, *columns, mysql_charset="utf8mb4")


# Each JSON column holds a dataclass. A new field gets a default, so that older rows still open.
HOST_REPORTS = _by_host("host_reports", sa.Column("report", sa.JSON, nullable=False))
BMC_READINGS = _by_host("bmc_readings", sa.Column("reading", sa.JSON, nullable=False))
HOST_VIEWS = _by_host("host_views", sa.Column("view", sa.JSON, nullable=False))
GUEST_USE = _by_host("guest_use", sa.Column("uses", sa.JSON, nullable=False))
HOSTS = _by_host(
    "hosts",
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("record", sa.JSON, nullable=False),
)

SETTINGS = sa.Table(
    "settings",
    METADATA,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
    mysql_charset="utf8mb4",
)

ACTIONS = sa.Table(
    "actions",
    METADATA,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("time_s", sa.Double, nullable=False, index=True),
    sa.Column("host", sa.String(255), index=True),
    sa.Column("action", sa.String(32), nullable=False, index=True),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("advised", sa.Boolean, nullable=False),
    sa.Column("saving_w", sa.Double),
    mysql_charset="utf8mb4",
)

# Closed moves are kept for a day, to enforce the budgets. The record of actions has their history.
MOVES = sa.Table(
    "moves",
    METADATA,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("started_s", sa.Double, nullable=False),
    sa.Column("open", sa.Boolean, nullable=False),
    sa.Column("move", sa.JSON, nullable=False),
    mysql_charset="utf8mb4",
)

# A workflow or a lone job. It is purged, with its jobs, some days after the last of them has ended.
SUBMISSIONS = sa.Table(
    "submissions",
    METADATA,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("id", sa.String(36), nullable=False, unique=True),
    sa.Column("project_id", sa.String(64), nullable=False, index=True),
    sa.Column("user_id", sa.String(64), nullable=False),
    sa.Column("name", sa.String(255), nullable=False),
    sa.Column("is_workflow", sa.Boolean, nullable=False),
    sa.Column("created_s", sa.Double, nullable=False),
    sa.Column("expires_s", sa.Double, nullable=False),
    sa.Column("trust_id", sa.String(64)),
    sa.Column("requests", sa.JSON, nullable=False),
    sa.Column("ended_s", sa.Double, index=True),
    sa.Column("job_count", sa.Integer, nullable=False, server_default="0"),
    sa.Column("size_bytes", sa.BigInteger, nullable=False, server_default="0"),  # with its jobs
    mysql_charset="utf8mb4",
)

# What each cycle reads of every waiting job has a column of its own, as decoding JSON would be too slow.
JOBS = sa.Table(
    "jobs",
    METADATA,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("id", sa.String(36), nullable=False, unique=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("submission", sa.String(36), nullable=False, index=True),
    sa.Column("project_id", sa.String(64), nullable=False, index=True),
    sa.Column("state", sa.String(16), nullable=False, index=True),
    sa.Column("deadline_s", sa.Double, nullable=False),
    sa.Column("ready_s", sa.Double, nullable=False),
    sa.Column("not_before_s", sa.Double, nullable=False),
    sa.Column("duration_s", sa.Double),
    sa.Column("flavor", sa.String(255), nullable=False),
    sa.Column("vcpus", sa.Integer, nullable=False),
    sa.Column("ram_mb", sa.Integer, nullable=False),
    sa.Column("disk_gb", sa.Integer, nullable=False),
    sa.Column("zones", sa.Text, nullable=False),
    sa.Column("job", sa.JSON, nullable=False),
    mysql_charset="utf8mb4",
)

# The API writes `pool` and `metrics`, and the controller the last two, so neither undoes the other's work.
POOLS = sa.Table(
    "pools",
    METADATA,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("id", sa.String(36), nullable=False, unique=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("project_id", sa.String(64), nullable=False, index=True),
    sa.Column("pool", sa.JSON, nullable=False),
    sa.Column("metrics", sa.JSON(none_as_null=True)),
    sa.Column("status", sa.JSON(none_as_null=True)),
    sa.Column("learned", sa.LargeBinary(2**24 - 1)),
    mysql_charset="utf8mb4",
)

# A member that is held outlives its pool, until it has been unshelved.
POOL_MEMBERS = sa.Table(
    "pool_members",
    METADATA,
    sa.Column("server_id", sa.String(36), primary_key=True),
    sa.Column("project_id", sa.String(64), nullable=False, index=True),
    sa.Column("pool_id", sa.String(36), index=True),
    sa.Column("held", sa.Boolean, nullable=False),
    sa.Column("member", sa.JSON, nullable=False),
    mysql_charset="utf8mb4",
)

# The API writes the booking, and the controller its `status`.
BOOKINGS = sa.Table(
    "bookings",
    METADATA,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("id", sa.String(36), nullable=False, unique=True),
    sa.Column("name", sa.String(64), unique=True),
    sa.Column("start_s", sa.Double),
    sa.Column("duration_s", sa.Double, nullable=False),
    sa.Column("booking", sa.JSON, nullable=False),
    sa.Column("status", sa.JSON(none_as_null=True)),
    mysql_charset="utf8mb4",
)

DECISIONS = sa.Table(
    "decisions",
    METADATA,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("id", sa.String(32), nullable=False, unique=True),
    sa.Column("server", sa.String(36), nullable=False, index=True),
    sa.Column("host", sa.String(255), index=True),
    sa.Column("preferred", sa.String(255), index=True),
    sa.Column("decision", sa.JSON, nullable=False),
    mysql_charset="utf8mb4",
)

WORKERS = sa.Table(
    "workers",
    METADATA,
    sa.Column("scheduler", sa.String(255), primary_key=True),
    sa.Column("pid", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("time_s", sa.Double, nullable=False),
    sa.Column("worker", sa.JSON, nullable=False),
    mysql_charset="utf8mb4",
)

# Only of the days that samplers are adding to.
USAGE = sa.Table(
    "energy_usage",
    METADATA,
    sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("host", sa.String(255), primary_key=True),
    sa.Column("server", sa.String(36), primary_key=True),
    sa.Column("project_id", sa.String(64), nullable=False, index=True),
    sa.Column("energy_kwh", sa.Double, nullable=False),
    sa.Column("co2_kg", sa.Double, nullable=False),
    sa.Column("rated_kwh", sa.Double, nullable=False),
    sa.Column("partial_kwh", sa.Double, nullable=False),  # from a meter that covers part of the server
    sa.Column("vcpu_h", sa.Double, nullable=False, server_default="0"),
    sa.Column("unmetered_vcpu_h", sa.Double, nullable=False, server_default="0"),  # by the whole host's meter
    mysql_charset="utf8mb4",
)

# The days that are over, and the months that they are rolled up into. See `usage_blocks` and `usage_format`.
USAGE_BLOCKS = sa.Table(
    "usage_blocks",
    METADATA,
    sa.Column("kind", sa.String(16), primary_key=True),
    sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("first_day", sa.Integer, nullable=False),
    sa.Column("last_day", sa.Integer, nullable=False),
    sa.Column("mark", sa.String(16), nullable=False),
    sa.Column("data", sa.LargeBinary(2**24 - 1), nullable=False),
    mysql_charset="utf8mb4",
)

# Every project that has had usage, with its totals since the beginning.
USAGE_PROJECTS = sa.Table(
    "usage_projects",
    METADATA,
    sa.Column("project_id", sa.String(64), primary_key=True),
    sa.Column("name", sa.String(255)),
    sa.Column("energy_kwh", sa.Double, nullable=False),
    sa.Column("co2_kg", sa.Double),
    sa.Column("cost", sa.Double),
    sa.Column("expired", sa.JSON(none_as_null=True)),  # those three, of the months that are no longer kept
    mysql_charset="utf8mb4",
)

# The last batch of usage that was added for each host.
USAGE_BATCHES = _by_host(
    "usage_batches",
    sa.Column("batch", sa.String(32), nullable=False),
    sa.Column("added_s", sa.Double),
    sa.Column("covered_s", sa.Double),  # the next batch cannot have been metered before this time
)
