"""RabbitMQ and MariaDB."""

import contextlib
import getpass
import json

import amqp
import pymysql

from tests.cloud.harness.processes import LOOPBACK
from tests.cloud.harness.site import listening

# Debian's /usr/sbin/rabbitmq-server switches to the system's account and data.
RABBITMQ_SERVER = "/usr/lib/rabbitmq/bin/rabbitmq-server"


class Broker:
    USER = "openstack"

    def __init__(self, site, vhosts):
        self._password = site.password
        self._port, epmd_port = site.port(), site.port()
        rights = {"user": self.USER, "configure": ".*", "write": ".*", "read": ".*"}
        definitions = {
            "users": [{"name": self.USER, "password": site.password, "tags": ""}],
            "vhosts": [{"name": vhost} for vhost in vhosts],
            "permissions": [{"vhost": vhost, **rights} for vhost in vhosts],
        }
        definitions_path = site.write("rabbitmq/definitions.json", json.dumps(definitions))
        config = f"listeners.tcp.1 = {LOOPBACK}:{self._port}\nload_definitions = {definitions_path}\n"
        home = definitions_path.parent
        # Left to itself, Erlang starts a port mapper that listens everywhere and outlives the broker.
        self._epmd = site.service(
            "epmd", "epmd", "-address", LOOPBACK, "-port", str(epmd_port), ready=lambda: listening(epmd_port)
        )
        self._server = site.service(
            "rabbitmq",
            RABBITMQ_SERVER,
            ready=lambda: all(self.consumers(vhost, "any") is not None for vhost in vhosts),
            env={
                "HOME": home,
                "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
                "ERL_EPMD_ADDRESS": LOOPBACK,
                "ERL_EPMD_PORT": str(epmd_port),
                "RABBITMQ_CONFIG_FILE": site.write("rabbitmq/rabbitmq.conf", config),
                "RABBITMQ_DIST_PORT": str(site.port()),
                "RABBITMQ_ENABLED_PLUGINS_FILE": site.write("rabbitmq/plugins", "[].\n"),
                "RABBITMQ_LOG_BASE": home,
                "RABBITMQ_LOGS": "-",
                "RABBITMQ_MNESIA_BASE": home,
                "RABBITMQ_NODENAME": "green@localhost",
                # One scheduler thread, which sleeps when idle instead of spinning.
                "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
            },
        )

    def start(self):
        self._epmd.start()
        self._server.start()

    def url(self, vhost):
        return f"rabbit://{self.USER}:{self._password}@{LOOPBACK}:{self._port}/{vhost}"

    def consumers(self, vhost, queue):
        """How many listen on a queue, or None while the broker is down."""
        try:
            with self.connect(vhost) as connection:
                try:
                    return connection.channel().queue_declare(queue, passive=True).consumer_count
                except amqp.NotFound:
                    return 0
        except (OSError, amqp.AMQPError):
            return None

    def has_queue(self, vhost, queue):
        with self.connect(vhost) as connection, contextlib.suppress(amqp.NotFound):
            return bool(connection.channel().queue_declare(queue, passive=True))
        return False

    def take(self, vhost, queue):
        """Consume what waits in a queue, and return it as one text."""
        with self.connect(vhost) as connection:
            channel = connection.channel()
            messages = iter(lambda: channel.basic_get(queue, no_ack=True), None)
            return "\n".join(str(message.body) for message in messages)

    def connect(self, vhost):
        return amqp.Connection(f"{LOOPBACK}:{self._port}", self.USER, self._password, virtual_host=vhost)


class Databases:
    """One server, on which each database has its own user and its own link to the socket."""

    def __init__(self, site, names):
        self._site = site
        self._names = names
        self._socket = site.state / "mariadb.sock"
        (temporary := site.state / "mariadb-tmp").mkdir()
        self._options = (
            "--no-defaults",
            # A server that starts deletes every temporary table here. If one is in use, its server crashes.
            f"--tmpdir={temporary}",
            f"--datadir={site.state / 'mariadb'}",
            # The data is thrown away, so nothing need wait for the disk.
            "--debug-no-sync",
            "--innodb-doublewrite=0",
            "--innodb-file-per-table=0",
            "--innodb-flush-log-at-trx-commit=0",
            "--innodb-flush-method=nosync",
            "--innodb-log-file-size=16M",
        )
        self._server = site.service(
            "mariadb",
            "mariadbd",
            *self._options,
            f"--user={getpass.getuser()}",
            f"--socket={self._socket}",
            "--skip-networking",
            "--character-set-server=utf8",
            "--max-connections=500",
            ready=self._answers,
        )

    def start(self):
        install = ("--skip-test-db", "--auth-root-authentication-method=normal")
        self._site.run("mariadb-install", "mariadb-install-db", *self._options, *install)
        self._server.start()
        with self._cursor() as cursor:
            for name in self._names:
                cursor.execute(f"CREATE DATABASE {name}")
                cursor.execute(
                    f"GRANT ALL ON {name}.* TO {name}@localhost IDENTIFIED BY %s", self._site.password
                )
                self._link(name).symlink_to(self._socket)

    def url(self, name):
        return f"mysql+pymysql://{name}:{self._site.password}@localhost/{name}?unix_socket={self._link(name)}"

    def query(self, name, sql, *args):
        """Rows as tuples. This works on an unreachable database too."""
        with self._cursor(name) as cursor:
            cursor.execute(sql, args or None)
            return list(cursor)

    def clone(self, source, target):
        with self._cursor(target) as cursor:
            cursor.execute("SET foreign_key_checks = 0")
            for (table,) in self.query(source, "SHOW TABLES"):
                cursor.execute(f"SHOW CREATE TABLE {source}.`{table}`")
                cursor.execute(cursor.fetchone()[1])
                cursor.execute(f"INSERT INTO `{table}` SELECT * FROM {source}.`{table}`")

    @contextlib.contextmanager
    def unreachable(self, name):
        """Drop the connections to one database, and let new ones fail as if its server were down."""
        self._link(name).unlink()
        try:
            self.query(None, f"KILL USER {name}")
            yield
        finally:
            self._link(name).symlink_to(self._socket)

    @contextlib.contextmanager
    def hung(self, name):
        """Let every read and write of one database wait, without an error."""
        tables = ", ".join(f"`{table}` WRITE" for (table,) in self.query(name, "SHOW TABLES"))
        with self._cursor(name) as cursor:
            cursor.execute(f"LOCK TABLES {tables}")
            yield

    @contextlib.contextmanager
    def inserts_stalled(self, name, table):
        """Hold up writes to a table, but not reads. Gives a check of whether an insert is waiting."""
        sql = "SELECT 1 FROM information_schema.processlist WHERE info LIKE %s"
        with self._cursor(name) as cursor:
            cursor.execute("BEGIN")
            cursor.execute(f"SELECT * FROM {table} FOR UPDATE")
            yield lambda: self.query(None, sql, f"INSERT INTO {table} %")

    def _link(self, name):
        return self._site.state / "run" / f"{name}.sock"

    @contextlib.contextmanager
    def _cursor(self, name=None):
        options = {"unix_socket": str(self._socket), "user": "root", "autocommit": True, "ssl_disabled": True}
        with pymysql.connect(database=name, **options) as connection:
            yield connection.cursor()

    def _answers(self):
        try:
            return self.query(None, "SELECT 1")
        except pymysql.OperationalError:
            return False
