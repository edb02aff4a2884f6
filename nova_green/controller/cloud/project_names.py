"""Asks keystone for the names of projects."""

from collections.abc import Collection
from urllib.parse import quote

from nova_green.controller.cloud.gateway import Gateway, cloud_errors
from nova_green.transport import Transport

MAX_LENGTH = 255


class ProjectNames:
    def __init__(self, gateway: Gateway) -> None:
        self._keystone = Transport(gateway.session, "identity", version="3", **gateway.where)

    @cloud_errors()
    def __call__(self, projects: Collection[str]) -> dict[str, str]:
        """A project that has been deleted is left out."""
        listing = self._keystone.call("GET", "/projects").json()
        names = {one["id"]: one["name"] for one in listing["projects"]}
        # keystone has no pages. It cuts a list that is longer than its `list_limit`.
        for project in set(projects) - names.keys() if listing.get("truncated") else ():
            if (response := self._keystone.call("GET", f"/projects/{quote(project, safe='')}", 404)).ok:
                names[project] = response.json()["project"]["name"]
        return {project: names[project][:MAX_LENGTH] for project in projects if project in names}
