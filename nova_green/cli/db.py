"""`nova-green db sync` and `nova-green db version`"""

import argparse
from typing import Any

from cliff.show import ShowOne
from oslo_config import cfg

from nova_green import conf as options
from nova_green.conf.mistakes import refuse, value_mistakes
from nova_green.conf.reloading import add_file_flags, read_as
from nova_green.conf.spelling import name_mistakes
from nova_green.errors import missing_extra


class _DatabaseCommand(ShowOne):
    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        add_file_flags(parser)
        return parser


class DbSync(_DatabaseCommand):
    """Create nova-green's tables, or upgrade them to the revision that this release needs.

    It reads the controller's default files unless you name others. It is safe to repeat.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green.db.database import open_database
            from nova_green.db.revision import read_revision
        except ImportError as error:
            raise missing_extra(error, "controller") from error
        conf = _read(parsed_args)
        before = read_revision(conf)
        open_database(conf).close()
        return ("revision_before", "revision"), (before.revision, read_revision(conf).revision)


class DbVersion(_DatabaseCommand):
    """Show the revision of nova-green's tables, and the latest one that this release has.

    The state is `empty`, `old`, `current` or `newer`. The command changes nothing.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        try:
            from nova_green.db.revision import read_revision
        except ImportError as error:
            raise missing_extra(error, "controller") from error
        found = read_revision(_read(parsed_args))
        return found._fields, (found.revision, found.latest, str(found.state))


def _read(parsed_args: argparse.Namespace) -> cfg.ConfigOpts:
    conf = read_as("nova-green-controller", parsed_args.file_flags)
    # After a misspelt `connection`, the default database would be taken for the operator's.
    in_names = [one for one in name_mistakes(conf) if one.group == options.database.GROUP.name]
    refuse([*in_names, *value_mistakes(conf, options.database)])
    return conf
