"""`nova-green demo`"""

import argparse
import sys
import warnings
from typing import Any

from cliff.lister import Lister

from nova_green.errors import missing_extra


class Demo(Lister):
    """Start a real Nova in this process, and compare its hosts' power with and without nova-green."""

    def take_action(self, parsed_args: argparse.Namespace) -> tuple[Any, Any]:
        print("Starting Nova, Placement and a compute host for each of five server models", file=sys.stderr)
        # Nova reads the command line as it is imported, and warns of deprecations that are not the user's.
        del sys.argv[1:]
        warnings.simplefilter("ignore")
        try:
            from nova_green.demo.compare import Outcome, compare
        except ImportError as error:
            raise missing_extra(error, "demo") from error
        return Outcome._fields, compare(lambda line: print(line, file=sys.stderr, flush=True))
