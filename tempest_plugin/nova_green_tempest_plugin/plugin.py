"""The entry point, through which tempest finds the tests, the options and the clients."""

from pathlib import Path
from typing import Any

from oslo_config import cfg
from tempest import config as tempest_config
from tempest.test_discover import plugins

from nova_green_tempest_plugin import config, services


class NovaGreenPlugin(plugins.TempestPlugin):
    def load_tests(self) -> tuple[str, str]:
        package = Path(__file__).resolve().parent
        return str(package / "tests"), str(package.parent)

    def register_opts(self, conf: cfg.ConfigOpts) -> None:
        for group, options in self.get_opt_lists():
            conf.register_opts(options, group=group)

    def get_opt_lists(self) -> list[tuple[str, list[Any]]]:
        return [("service_available", config.SERVICE_AVAILABLE), (config.GROUP, config.OPTIONS)]

    def get_service_clients(self) -> list[dict[str, Any]]:
        clients = {
            "name": "nova_green_v1",
            "service_version": f"{config.GROUP}.v1",
            "module_path": services.__name__,
            "client_names": services.__all__,
        }
        return [clients | tempest_config.service_client_config(config.GROUP)]
