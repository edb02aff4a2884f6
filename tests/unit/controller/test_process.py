"""Signals, sent to a process whose service says what it is asked to do."""

import contextlib
import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

PROGRAM = """
import fcntl, logging, os, sys, termios, threading
from oslo_config import cfg
from nova_green.conf.reloading import reload_logging
from nova_green.controller import process
from nova_green.errors import GreenError

class Service:
    def start(self):
        threading.Thread(target=threading.Event().wait).start()
        self.do("start")

    def stop(self):
        self.do("stop")

    def reset(self):
        try:
            reload_logging(conf)
        except GreenError:
            logging.info("it stays as it was")

    def do(self, step):
        logging.info("%s is called", step)
        if f"{step} fails" == sys.argv[2]:
            raise RuntimeError
        if f"{step} hangs" == sys.argv[2]:
            threading.Event().wait()

if os.isatty(1):
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)
logging.basicConfig(level=logging.INFO)
conf = cfg.ConfigOpts()
conf.register_opt(cfg.BoolOpt("debug", mutable=True))
conf.register_mutate_hook(lambda conf, fresh: logging.info("debug is %s", conf.debug))
conf(["--config-file", sys.argv[1]])
process.run(conf, Service())
"""


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(options="", fault="", stdout=subprocess.DEVNULL, **variables):
            (path := tmp_path / "nova-green.conf").write_text(f"[DEFAULT]\n{options}")
            process = subprocess.Popen(
                [sys.executable, "-c", PROGRAM, path, fault],
                stdout=stdout,
                stderr=subprocess.PIPE,
                text=True,
                env=os.environ | variables,
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            assert logs(process, "start is called")
            return process

        yield start


def logs(process, text):
    return any(text in line for line in process.stderr)


def test_a_life_under_systemd_with_the_options_of_oslo_service(start, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0nova-green-test-{os.getpid()}")
        options = "log_options=false\nrun_external_periodic_tasks=true\ngraceful_shutdown_timeout=0"
        process = start(options, NOTIFY_SOCKET=f"@nova-green-test-{os.getpid()}")
        assert systemd.recv(99) == b"READY=1"
    for text, expected in [("no section", "stays as it was"), ("[DEFAULT]\ndebug=true", "debug is True")]:
        (tmp_path / "nova-green.conf").write_text(text)
        process.send_signal(signal.SIGHUP)
        assert logs(process, expected)
    process.terminate()
    assert logs(process, "stop is called")
    assert process.wait() == 0


@pytest.mark.parametrize(
    ("fault", "number", "expected"),
    [
        ("stop hangs", signal.SIGTERM, "graceful_shutdown_timeout has passed"),
        ("stop fails", signal.SIGTERM, "failed to stop"),
        ("start hangs", signal.SIGINT, "at once"),
        ("start fails", None, "stop is called"),
    ],
)
def test_an_unclean_end_has_status_1(start, fault, number, expected):
    process = start(f"graceful_shutdown_timeout={int(fault == 'stop hangs')}", fault)
    if number:
        process.send_signal(number)
    assert logs(process, expected)
    assert process.wait() == 1


def test_a_terminal_that_hangs_up_stops_the_service(start):
    keyboard, terminal = pty.openpty()
    with open(keyboard), open(terminal):
        process = start(stdout=terminal)
    assert logs(process, "stop is called")
    assert process.wait() == 0
