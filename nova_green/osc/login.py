"""Makes a command of `nova-green` use the login of the `openstack` program."""

import argparse
import functools
from typing import Any

from keystoneauth1.exceptions import ClientException, ConnectionError, HttpServerError
from openstack.exceptions import SDKException
from osc_lib.exceptions import AuthorizationFailure, CommandError

from nova_green.api_command import ApiCommand
from nova_green.client import ApiError, Client, Unavailable


class OpenStackLogin(ApiCommand):
    app: Any
    # The login waits for `connect`, so `setup --offline` needs none, and `status` can report a failed one.
    auth_required = False
    may_import_numpy = False

    def add_login_flags(self, parser: argparse.ArgumentParser) -> None:
        """`openstack` has read its own, among them `--os-cloud`."""
        parser.set_defaults(os_cloud=getattr(self.app_args, "cloud", None) or None)

    def connect(self, parsed_args: argparse.Namespace) -> Client:
        self._log_in()
        manager = self.app.client_manager
        if not parsed_args.endpoint:
            return manager.green
        return Client.from_session(
            manager.session, parsed_args.endpoint, manager.interface, manager.region_name
        )

    def _log_in(self) -> None:
        if self.auth_required:
            return
        self.auth_required = True
        try:
            self.app.prepare_to_run_command(self)
        except (ClientException, SDKException, AuthorizationFailure, CommandError) as error:
            failure = Unavailable if isinstance(error, ConnectionError | HttpServerError) else ApiError
            raise failure(" ".join(str(error).split()), getattr(error, "http_status", None)) from error


@functools.cache
def for_openstack(command: type[ApiCommand]) -> type[ApiCommand]:
    members = {"__doc__": command.__doc__, "__module__": command.__module__}
    return type(command.__name__, (OpenStackLogin, command), members)
