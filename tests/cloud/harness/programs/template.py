"""Does its imports once, and forks a Python program for each request. Arguments: SOCKET IMPORTS.

Imports are most of the cost of starting a service, and the tests restart services many times.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
from pathlib import Path


def serve(path):
    """Returns only in a child, with its arguments."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    path.unlink(missing_ok=True)
    with socket.create_server(str(path), family=socket.AF_UNIX) as server:
        while True:
            with server.accept()[0] as connection, connection.makefile() as lines:
                if os.fork():
                    continue
                request = json.loads(lines.readline())
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                if "env" in request:
                    become_command(connection, request["env"])
                else:
                    os.setsid()
                for number, output in enumerate(request["outputs"], start=1):
                    with open(output, "ab") as file:
                        os.dup2(file.fileno(), number)
                connection.sendall(b"%d\n" % os.getpid())
                return request["argv"]


def become_command(connection, env):
    """A command stays in the template's process group, and has a parent that tells its exit status."""
    if child := os.fork():
        try:
            connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        finally:
            os._exit(0)
    os.environ.clear()
    os.environ.update(env)


if __name__ == "__main__":
    exec(sys.argv[2], {})
    gc.freeze()
    argv = serve(Path(sys.argv[1]))
    if argv[1] == "-m":
        sys.argv = argv[2:]
        runpy.run_module(argv[2], run_name="__main__", alter_sys=True)
    else:
        sys.argv = argv
        runpy.run_path(argv[0], run_name="__main__")
