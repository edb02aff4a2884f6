"""Run by alembic, on the connection that `Database.upgrade` hands it."""

from alembic import context

from nova_green.db.models import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()
