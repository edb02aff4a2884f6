"""Jobs from their submission to their end. A test plays the guest's part, so the image needs no system."""

from tempest.lib import decorators

from nova_green_tempest_plugin.services.base import Body
from nova_green_tempest_plugin.tests.job_base import JobTest


class RunJobsTest(JobTest):
    # Each step waits for a cycle of the controller.
    TIMEOUT_SCALING_FACTOR = 2

    def finish(self, job_id: str, exit_status: int) -> Body:
        """Wait for the job's server, report the status and stop it. Returns the server."""
        servers, server_id = self.os_primary.servers_client, self.wait_job(job_id, "running")["server_id"]
        server = servers.show_server(server_id)["server"]
        servers.update_server_metadata(server_id, {"green:exit_status": str(exit_status)})
        servers.stop_server(server_id)
        return server

    @decorators.idempotent_id("368da1c2-1d3b-43fe-882b-66186949b455")
    def test_a_job_runs_ends_and_its_server_is_removed(self) -> None:
        job_id = self.submit_job(self.addCleanup, properties={"team": "tempest"})["id"]
        server = self.finish(job_id, exit_status=0)
        self.assertEqual(
            (self.member.project_id, self.member.user_id), (server["tenant_id"], server["user_id"])
        )
        self.assertEqual((job_id, "tempest"), (server["metadata"]["green:job"], server["metadata"]["team"]))
        self.assertEqual(0, self.wait_job(job_id, "succeeded")["exit_status"])
        self.assertFalse(self.server_exists(self.os_primary, server["id"]))

    @decorators.idempotent_id("d042177f-e73a-46e7-9786-3f9d5f0d2d79")
    def test_a_cancelled_job_loses_its_server(self) -> None:
        job = self.wait_job(self.submit_job(self.addCleanup)["id"], "running")
        self.member.cancel_job(job["id"])
        self.wait_job(job["id"], "cancelled")
        self.assertFalse(self.server_exists(self.os_primary, job["server_id"]))

    @decorators.idempotent_id("0e253eef-8fa6-4f11-93ed-f275dd4c555a")
    def test_a_workflow_runs_in_order_until_a_task_fails(self) -> None:
        workflow_id = self.submit_workflow(self.addCleanup, good=[], bad=["good"], never=["bad"])["id"]
        ids = {name: task["id"] for name, task in self.tasks_of(workflow_id).items()}
        servers = [self.finish(ids["good"], exit_status=0), self.finish(ids["bad"], exit_status=3)]
        good, bad = self.wait_job(ids["good"], "succeeded"), self.wait_job(ids["bad"], "failed")
        self.assertLessEqual(good["ended"], bad["started"])
        self.assertEqual(3, bad["exit_status"])
        self.assertIsNone(self.wait_job(ids["never"], "skipped")["server_id"])
        self.assertEqual("failed", self.member.show_workflow(workflow_id)["workflow"]["state"])
        for server in servers:
            self.assertFalse(self.server_exists(self.os_primary, server["id"]))
