"""`nova-green policy check`"""

import argparse
from pathlib import Path
from typing import Any

from cliff.lister import Lister

from nova_green.console import progress
from nova_green.errors import GreenError, InputError, missing_extra
from nova_green.policy.file import load_policy
from nova_green.policy.source import LEARNED
from nova_green_sim.arguments import (
    add_control_arguments,
    add_scenario_arguments,
    add_site_arguments,
    as_listing,
)
from nova_green_sim.scenario_file import MIXED_FLEET, MULTISITE, PARASOL, PRODUCTION, QUEUE, base_of
from nova_green_sim.scenarios import overrides_for
from nova_green_sim.workers import add_worker_arguments, workers_from

# The scenarios that suit each kind of policy, of which the first is the default.
BASES = {
    "placement": (MIXED_FLEET, PRODUCTION),
    "site": (PARASOL,),
    "queue": (QUEUE,),
    "routing": (MULTISITE,),
}


class PolicyCheck(Lister):
    """Compare a policy with the current one and the best rule on unseen days, and fail if it is worse."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument("candidate", type=Path, metavar="FILE", help="the policy file to evaluate")
        add_scenario_arguments(parser, "the built-in scenario for the kind of policy")
        parser.add_argument(
            "--current",
            default=LEARNED,
            metavar="NAME_OR_FILE",
            help=f"the policy that is in use now (default: {LEARNED})",
        )
        add_control_arguments(parser)
        add_site_arguments(parser)
        add_worker_arguments(parser)
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        super().run(parsed_args)
        if self._losses:
            raise GreenError(f"{parsed_args.candidate} fails: it loses in {'; '.join(self._losses)}")
        progress(f"{parsed_args.candidate} passes.")
        return 0

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green_sim.policy_check.evaluation import EVALUATIONS
            from nova_green_sim.policy_check.verdict import CANDIDATE, CURRENT, LOSS, verdicts
        except ImportError as error:
            raise missing_extra(error, "sim") from error
        kind = load_policy(parsed_args.candidate).info.kind
        name = parsed_args.scenario or BASES[kind][0]
        if (base := base_of(name)) not in BASES[kind]:
            raise InputError(
                f"{name}: is based on {base}, but a {kind} policy needs {' or '.join(BASES[kind])}"
            )
        # A file may be named like a rule.
        names = {CANDIDATE: str(parsed_args.candidate.absolute()), CURRENT: parsed_args.current}
        with workers_from(parsed_args) as workers:
            evidence = EVALUATIONS[kind](name, overrides_for(parsed_args, base), names, workers)
        progress(f"Simulated: {evidence.scope}. Figures are their means, and changes are paired.")
        rows = verdicts(evidence)
        self._losses = [f"{row['figure']} against {row['against']}" for row in rows if row["verdict"] == LOSS]
        return as_listing(rows)
