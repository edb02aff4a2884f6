"""Engines for database servers, on which no call waits for ever."""

from typing import Any

import sqlalchemy as sa
from oslo_db.sqlalchemy import engines

MYSQL = ("mysql", "mariadb")
LIBPQ_DRIVERS = ("psycopg", "psycopg2")
# The parameters of the URL that limit the wait for an answer. PyMySQL's first one covers its login too.
ANSWER_PARAMETERS = {
    "pymysql": ("read_timeout", "write_timeout"),
    "mysqldb": ("read_timeout", "write_timeout"),
    "mariadbconnector": ("read_timeout", "write_timeout"),
    "mysqlconnector": ("connection_timeout",),
    "pg8000": ("timeout",),
}
MAX_CONNECT_S = 10


def with_timeouts(url: sa.URL, timeout_s: int, overrule: bool = False) -> sa.URL:
    """The operator's own values win. With `overrule`, that is true only of the time to connect."""
    driver, query = url.get_driver_name(), dict(url.query)
    answers = dict.fromkeys(ANSWER_PARAMETERS.get(driver, ()), str(timeout_s))
    if driver in ("pymysql", "mysqldb", "mariadbconnector", *LIBPQ_DRIVERS):
        query.setdefault("connect_timeout", str(min(timeout_s, MAX_CONNECT_S)))
    if driver in LIBPQ_DRIVERS:
        # libpq cannot time a read. These notice a machine that is gone, but not a server that is frozen.
        answers = {"keepalives_idle": str(min(timeout_s, 60)), "tcp_user_timeout": str(1000 * timeout_s)}
        ours, theirs = f"-c statement_timeout={1000 * timeout_s}", query.get("options", "")
        query["options"] = (f"{theirs} {ours}" if overrule else f"{ours} {theirs}").strip()  # the last wins
    return url.set(query=query | answers if overrule else answers | query)


def server_engine(url: sa.URL, timeout_s: int, overrule: bool = False) -> sa.Engine:
    url = with_timeouts(url, timeout_s, overrule)
    engine: sa.Engine = engines.create_engine(
        url.render_as_string(hide_password=False),
        mysql_sql_mode="TRADITIONAL",
        max_retries=0,
        pool_timeout=timeout_s,
        thread_checkin=False,  # it yields the CPU after every transaction, which only green threads need
    )
    if url.get_backend_name() in MYSQL:
        # The server does not notice that a client has given up, and would keep its thread and its locks.
        give_up_s = int(str(url.query.get("read_timeout", timeout_s))) + 1

        @sa.event.listens_for(engine, "connect")
        def limit_waits(connection: Any, _record: object) -> None:
            # Only MariaDB runs what is in the comment. It ends the transaction of a client that is frozen.
            connection.cursor().execute(
                f"SET SESSION innodb_lock_wait_timeout = {give_up_s}, lock_wait_timeout = {give_up_s} "
                f"/*M!100300 , idle_transaction_timeout = {give_up_s} */"
            )

    return engine
