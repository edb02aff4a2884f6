"""`nova-green setup`"""

import argparse
import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from oslo_config import cfg

from nova_green import conf as options
from nova_green.api_command import ApiCommand
from nova_green.cli.config_files import read_config
from nova_green.conf import nova_weighers
from nova_green.conf.files import sections_of
from nova_green.conf.spelling import name_mistakes
from nova_green.errors import InputError
from nova_green.ladder.advice import advise, as_text
from nova_green.ladder.facts import PROMETHEUS, SAMPLER, Facts
from nova_green.ladder.files import GREEN_CONF, NOVA_CONF, Files
from nova_green.ladder.steps import STEPS, State
from nova_green.ladder.survey import survey

# The rows of `status` that matter once a step is done. Before that, they would only say that it is not.
STATUS_ROWS = {
    "shadow": ["Weigher in effect"],
    "controller": ["Controller"],
    "measure": ["Meters"],
    "inventory": ["BMCs"],
}


class Setup(ApiCommand):
    """Show how far the installation has come, and the changes for its next step. It changes nothing.

    It reads the files that you name, and the cloud if you have credentials.
    """

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add = parser.add_argument
        for flag, whose in (("--nova-conf", "a scheduler's nova.conf"), ("--green-conf", "nova-green.conf")):
            add(
                flag,
                action="append",
                default=[],
                metavar="PATH",
                help=f"Read {whose} from this file, or from the `*.conf` files in this directory. Repeat the "
                "flag in the order in which the service reads them.",
            )
        add("--step", choices=STEPS, help="Show this step, and not the next one.")
        add(
            "--measure-with",
            choices=(SAMPLER, PROMETHEUS),
            help="Measure the hosts in this way. The default is the sampler, unless nova-green.conf names a "
            "Prometheus.",
        )
        add("--offline", action="store_true", help="Read only the files, and do not log in to the cloud.")
        add(
            "-f",
            "--format",
            choices=("text", "json"),
            default="text",
            help="Print text, which is the default, or JSON.",
        )
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        facts, mistakes = read_files(parsed_args.nova_conf, parsed_args.green_conf)
        facts.measure_with = parsed_args.measure_with
        if not parsed_args.offline:
            facts.cloud = survey(lambda: self.connect(parsed_args), parsed_args.endpoint)
        advice = advise(facts, parsed_args.step)
        done = [step["name"] for step in advice["steps"] if step["state"] == State.DONE]
        advice["warnings"] += [*mistakes, *_status_warnings(facts, done)]
        is_json = parsed_args.format == "json"
        self.app.stdout.write(json.dumps(advice, indent=2) + "\n" if is_json else as_text(advice))


def read_files(nova_paths: Sequence[str], green_paths: Sequence[str]) -> tuple[Facts, list[str]]:
    """What the files say, and the misspelt names in them."""
    (nova_conf, nova), (green_conf, green) = _read(nova_paths, NOVA_CONF), _read(green_paths, GREEN_CONF)
    mistakes = [f"{one.text}." for conf in (nova_conf, green_conf) for one in name_mistakes(conf)]
    settings = _settings(nova_conf, nova) if nova.paths else None
    return Facts(nova, green, settings), list(dict.fromkeys(mistakes))


def _read(names: Sequence[str], usual_path: str) -> tuple[cfg.ConfigOpts, Files]:
    paths = []
    for path in (Path(name).expanduser() for name in names):
        paths += sorted(path.glob("[!.]*.conf")) if path.is_dir() else [path]
    if names and not paths:
        raise InputError(f"{', '.join(names)}: there is no *.conf file that can be read")
    conf = read_config(paths)
    return conf, Files(usual_path, list(map(str, paths)), sections_of(conf))


def _settings(conf: cfg.ConfigOpts, nova: Files) -> dict[str, Any]:
    nova_weighers.register_stand_ins(conf)
    # One by one, because oslo.config's own error would quote the value.
    for section in ("filter_scheduler", options.green.GROUP.name):
        for option in conf[section]:
            try:
                conf[section][option]
            except (cfg.Error, ValueError):
                raise nova.invalid(section, option) from None
    options.require(conf, options.green)
    return nova_weighers.settings_in(conf)


def _status_warnings(facts: Facts, done: Collection[str]) -> Iterator[str]:
    try:
        from nova_green.cli.status_checks import CHECKS, Code, Evidence
    except ImportError:
        yield "The checks of `nova-green status` were not made, because they need the [client] extra."
        return
    cloud = facts.cloud
    evidence = Evidence(controller=cloud.controller, hosts=cloud.hosts, workers=cloud.workers)
    evidence.latest_decisions = cloud.latest_decisions or evidence.latest_decisions
    if facts.settings:
        evidence.settings[", ".join(facts.nova.paths)] = facts.settings
    for row in ("Configuration", *(row for step in done for row in STATUS_ROWS.get(step, ()))):
        yield from dict.fromkeys(text for code, text in CHECKS[row](evidence) if code != Code.SUCCESS)
