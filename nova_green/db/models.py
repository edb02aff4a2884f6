"""The tables. Each has one row for a host, whatever the number of reports.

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
