"""The routes for operators. Lists are read with `read` or `read_all`."""

from typing import Any

from nova_green_tempest_plugin.services.base import BaseClient, Body, path


class OperatorClient(BaseClient):
    def show_host(self, name: str) -> Body:
        return self.read(path("hosts", name))

    def clear_host(self, name: str) -> Body:
        return self.call("POST", path("hosts", name, "clear"))

    def order_host(self, name: str, order: str, **fields: Any) -> Body:
        """`order` is wake, sleep, hold or release."""
        return self.call("POST", path("hosts", name, order), fields)

    def create_booking(self, **fields: Any) -> Body:
        return self.call("POST", "bookings", fields, status=201)

    def delete_booking(self, booking: str) -> Body:
        return self.call("DELETE", path("bookings", booking))

    def set_maintenance(self, **fields: Any) -> Body:
        return self.call("PUT", "maintenance", fields)
