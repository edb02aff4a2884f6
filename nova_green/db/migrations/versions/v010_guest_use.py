"""How busy the guests of each host are."""

import sqlalchemy as sa
from alembic import op

revision = "010"
down_revision = "009"


def upgrade() -> None:
    # MariaDB commits each step, so an upgrade that was cut short may have made the table.
    if not sa.inspect(op.get_bind()).has_table("guest_use"):
        op.create_table(
            "guest_use",
            sa.Column("host", sa.String(255), primary_key=True),
            sa.Column("uses", sa.JSON, nullable=False),
            mysql_charset="utf8mb4",
        )
