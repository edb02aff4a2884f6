"""Copies of one upgraded, empty SQLite database. Upgrading takes longer than most tests do."""

import contextlib
import functools
import sqlite3

import sqlalchemy as sa

from nova_green.db.database import Database


@functools.cache
def _original():
    database = Database("sqlite://")
    database.upgrade()
    return database.engine.raw_connection()


def write_upgraded(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        _original().driver_connection.backup(connection)


def upgraded_in_memory(kind=Database):
    database = kind("sqlite://")

    @sa.event.listens_for(database.engine, "do_connect")
    def connect(dialect, record, arguments, keywords):
        # oslo.db turns this cache off for fear of threads, but `Database` makes threads take turns.
        connection = sqlite3.connect(*arguments, **keywords | {"cached_statements": 128})
        _original().driver_connection.backup(connection)
        return connection

    return database
