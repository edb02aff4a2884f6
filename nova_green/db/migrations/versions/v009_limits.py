"""What each submission stores, the time that each host's usage covers, and indexes for members' writes."""

import sqlalchemy as sa
from alembic import op

revision = "009"
down_revision = "008"

ROW_BYTES = 500


def upgrade() -> None:
    # MariaDB commits each step, so an upgrade that was cut short has done some of them.
    for table, column in (
        ("submissions", sa.Column("job_count", sa.Integer, nullable=False, server_default="0")),
        ("submissions", sa.Column("size_bytes", sa.BigInteger, nullable=False, server_default="0")),
        ("usage_batches", sa.Column("added_s", sa.Double)),
        ("usage_batches", sa.Column("covered_s", sa.Double)),
    ):
        if column.name not in {one["name"] for one in sa.inspect(op.get_bind()).get_columns(table)}:
            op.add_column(table, column)
    for table, indexed in (
        ("pools", "project_id"),
        ("pool_members", "project_id"),
        ("pool_members", "pool_id"),
        ("actions", "action"),
    ):
        name = f"ix_{table}_{indexed}"
        if name not in {one["name"] for one in sa.inspect(op.get_bind()).get_indexes(table)}:
            op.create_index(name, table, [indexed])

    submissions = sa.table("submissions", *map(sa.column, ("id", "requests", "job_count", "size_bytes")))
    jobs = sa.table("jobs", sa.column("submission"), sa.column("job"))
    own = jobs.c.submission == submissions.c.id
    jobs_bytes = sa.select(sa.func.sum(sa.func.length(sa.cast(jobs.c.job, sa.Text)) + ROW_BYTES)).where(own)
    op.execute(
        submissions.update().values(
            job_count=sa.select(sa.func.count()).select_from(jobs).where(own).scalar_subquery(),
            size_bytes=sa.func.length(sa.cast(submissions.c.requests, sa.Text))
            + sa.func.coalesce(jobs_bytes.scalar_subquery(), 0),
        )
    )
