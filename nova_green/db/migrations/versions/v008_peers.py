"""What each curve rests on, so that hosts of one model can borrow from each other."""

import sqlalchemy as sa
from alembic import op

revision = "008"
down_revision = "007"


def upgrade() -> None:
    # MariaDB commits each step, so an upgrade that was cut short has done some of them.
    schema = sa.inspect(op.get_bind())
    present = {one["name"] for one in (*schema.get_columns("curves"), *schema.get_indexes("curves"))}
    for column in (
        sa.Column("model", sa.String(255), nullable=False, server_default=""),
        sa.Column("span", sa.Double),
        sa.Column("basis", sa.JSON(none_as_null=True)),
    ):
        if column.name not in present:
            op.add_column("curves", column)
    if "ix_curves_peers" not in present:
        op.create_index("ix_curves_peers", "curves", ["model", "scope", "cpus", "span"])
