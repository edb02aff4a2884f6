"""`nova-green policy ...`"""

import argparse
from dataclasses import asdict
from typing import Any

from cliff.show import ShowOne

from nova_green.policy.file import load_policy, policy_path


class PolicyShow(ShowOne):
    """Check a policy file, and show what it was trained for."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            "policy",
            nargs="?",
            default="learned",
            help="an ONNX file (default: the shipped placement policy)",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        policy = load_policy(policy_path(parsed_args.policy, "placement"))
        fields = {"file": policy.name, **asdict(policy.info)}
        return tuple(fields), tuple(fields.values())
