"""Users' jobs and workflows."""

import sqlalchemy as sa
from alembic import op

revision = "004"
down_revision = "003"


def upgrade() -> None:
    op.create_table(
        "submissions",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.String(36), nullable=False, unique=True),
        sa.Column("project_id", sa.String(64), nullable=False),
        sa.Column("user_id", sa.String(64), nullable=False),
        sa.Column("name", sa.String(255), nullable=False),
        sa.Column("is_workflow", sa.Boolean, nullable=False),
        sa.Column("created_s", sa.Double, nullable=False),
        sa.Column("expires_s", sa.Double, nullable=False),
        sa.Column("trust_id", sa.String(64)),
        sa.Column("requests", sa.JSON, nullable=False),
        sa.Column("ended_s", sa.Double),
        mysql_charset="utf8mb4",
        if_not_exists=True,
    )
    op.create_table(
        "jobs",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.String(36), nullable=False, unique=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("submission", sa.String(36), nullable=False),
        sa.Column("project_id", sa.String(64), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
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
        if_not_exists=True,
    )
    indexed = {"submissions": ("project_id", "ended_s"), "jobs": ("submission", "project_id", "state")}
    for table, columns in indexed.items():
        # MySQL has no IF NOT EXISTS for an index, and does not roll back an upgrade that was cut short.
        present = {index["name"] for index in sa.inspect(op.get_bind()).get_indexes(table)}
        for column in columns:
            if (name := f"ix_{table}_{column}") not in present:
                op.create_index(name, table, [column])
