"""The routes for the users of a project. Lists are read with `read` or `read_all`."""

from typing import Any

from nova_green_tempest_plugin.services.base import BaseClient, Body, path


class ProjectClient(BaseClient):
    def submit_job(self, **fields: Any) -> Body:
        return self.call("POST", "jobs", fields, status=201)

    def show_job(self, job_id: str) -> Body:
        return self.read(path("jobs", job_id))

    def cancel_job(self, job_id: str) -> Body:
        return self.call("POST", path("jobs", job_id, "cancel"))

    def submit_workflow(self, **fields: Any) -> Body:
        return self.call("POST", "workflows", fields, status=201)

    def show_workflow(self, workflow_id: str) -> Body:
        return self.read(path("workflows", workflow_id))

    def cancel_workflow(self, workflow_id: str) -> Body:
        return self.call("POST", path("workflows", workflow_id, "cancel"))

    def create_pool(self, **fields: Any) -> Body:
        return self.call("POST", "pools", fields, status=201)

    def show_pool(self, pool: str) -> Body:
        return self.read(path("pools", pool))

    def update_pool(self, pool: str, **fields: Any) -> Body:
        return self.call("PATCH", path("pools", pool), fields)

    def delete_pool(self, pool: str) -> Body:
        return self.call("DELETE", path("pools", pool))

    def post_metrics(self, pool: str, **metrics: float) -> Body:
        return self.call("POST", path("pools", pool, "metrics"), metrics)
