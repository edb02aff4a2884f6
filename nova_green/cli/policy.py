"""`nova-green policy ...`"""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cliff.lister import Lister
from cliff.show import ShowOne

from nova_green import conf as options
from nova_green.cli.config_files import read_config
from nova_green.console import progress
from nova_green.core.placement.cheapest import ALL_RULES
from nova_green.errors import InputError
from nova_green.policy import install
from nova_green.policy.file import load_policy
from nova_green.policy.source import LEARNED, policy_path

NOVA_CONF = "/etc/nova/nova.conf"


class PolicyShow(ShowOne):
    """Check a policy file, and show what it was trained for."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "policy",
            nargs="?",
            default="learned",
            help="Give the path of an ONNX policy file. The default is the shipped placement policy.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        policy = load_policy(policy_path(parsed_args.policy, "placement"))
        fields = {"file": policy.name, "digest": policy.digest, **asdict(policy.info)}
        return tuple(fields), tuple(fields.values())


class TargetCommand(Lister):
    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        where = parser.add_mutually_exclusive_group()
        where.add_argument(
            "--to",
            action="append",
            type=Path,
            metavar="PATH",
            help="Replace this file, from which a service loads its policy. You can repeat the flag.",
        )
        where.add_argument(
            "--nova-conf",
            default=NOVA_CONF,
            metavar="FILE",
            help="Replace the file that `[green] policy` names in this nova.conf. The default is "
            f"{NOVA_CONF}.",
        )
        return parser

    def targets(self, parsed_args: argparse.Namespace) -> list[Path]:
        if parsed_args.to:
            return list({path.resolve(): path for path in parsed_args.to}.values())
        conf = read_config([parsed_args.nova_conf])
        options.register(conf, options.green)
        if (name := conf.green.policy or LEARNED).lower() in (LEARNED, *ALL_RULES):
            raise InputError(
                f"{parsed_args.nova_conf}: [green] policy is {name}, which is not a file. Install the "
                "policy with --to PATH, set `policy = PATH`, and restart nova-scheduler once"
            )
        return [Path(name)]


class PolicyInstall(TargetCommand):
    """Replace the policy file that a service uses, and keep the previous one for `policy rollback`."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "policy",
            metavar="FILE",
            help=f"Give the path of an ONNX policy file, or `{LEARNED}` for the shipped placement policy.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        policy = load_policy(
            policy_path(parsed_args.policy, "placement"), None if parsed_args.to else "placement"
        )
        targets = self.targets(parsed_args)
        for path in targets:
            install.check_target(policy, path)
        rows = [(str(path), policy.digest, install.install(policy, path).digest) for path in targets]
        progress("Schedulers load the policy within seconds. `nova-green status` shows which one each has.")
        return ("file", "policy", "earlier"), rows


class PolicyRollback(TargetCommand):
    """Undo the last `policy install`."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        targets = self.targets(parsed_args)
        for path in targets:
            install.earlier_policy(path)
        return ("file", "policy"), [(str(path), install.roll_back(path).digest) for path in targets]
