"""Runs the devstack plugin in a directory, with the helpers of the checkout in DEVSTACK_DIR if it is set."""

import os
import shlex
import subprocess
from pathlib import Path

from oslo_config import cfg

ROOT = Path(__file__).parents[2]
STACK = ("stack pre-install", "stack install", "stack post-config", "stack extra", "stack test-config")
FILTERS = "ComputeFilter,ImagePropertiesFilter,ServerGroupAffinityFilter,SameHostFilter,DifferentHostFilter"


def read_ini(path):
    """{section: {option: [values]}}, as oslo.config reads it."""
    sections = {}
    cfg.ConfigParser(str(path), sections).parse()
    return sections


class Devstack:
    """Keywords are variables of local.conf."""

    def __init__(self, root, **localrc):
        self.root = root
        self.nova_conf, self.placement_conf = root / "nova.conf", root / "placement.conf"
        self.green_conf = root / "etc/nova-green.conf"
        self.localrc = {"NOVA_FILTERS": FILTERS} | localrc
        self.nova_conf.write_text(f"[filter_scheduler]\nenabled_filters = {FILTERS}\n")

    def run(self, *phases):
        """The system commands that the phases asked for."""
        lines = [f"{name}={shlex.quote(str(value))}\n" for name, value in self.localrc.items()]
        (self.root / "localrc").write_text("".join(lines))
        (self.root / "calls").write_text("")
        inherited = {name: os.environ.get(name, "") for name in ("PATH", "DEVSTACK_DIR")}
        done = subprocess.run(
            ["bash", Path(__file__).with_suffix(".sh"), *phases],
            env=inherited | {"ROOT": self.root, "PLUGIN_DIR": ROOT},
            cwd=self.root,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return [line.strip() for line in (self.root / "calls").read_text().splitlines()]

    def drop_ins(self):
        return {path.parent.name: path.read_text() for path in self.root.glob("systemd/*/nova-green.conf")}
