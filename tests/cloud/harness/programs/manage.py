"""Runs several commands of a tool such as nova-manage, but pays for its imports once.

Arguments: the tool's module, its configuration file, then one argument for each command line.
"""

import importlib
import multiprocessing
import shlex
import sys


def main(module, config_path, *commands):
    sys.argv[1:] = ["--config-file", config_path]
    tool = importlib.import_module(module)
    for command in commands:
        sys.argv[3:] = shlex.split(command)
        # oslo.config parses a command line once in a process.
        child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(tool.main()))
        child.start()
        child.join()
        if child.exitcode:
            sys.exit(f"{module} {command}: exit status {child.exitcode}")


if __name__ == "__main__":
    main(*sys.argv[1:])
