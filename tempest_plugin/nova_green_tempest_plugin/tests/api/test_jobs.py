"""Jobs and workflows. The scenarios follow them to their results."""

from typing import Any, ClassVar

from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from nova_green_tempest_plugin.services.base import Body
from nova_green_tempest_plugin.tests.base import new_name
from nova_green_tempest_plugin.tests.job_base import JobTest


class JobsTest(JobTest):
    """The tests share one job and one workflow, which run until the last test has ended."""

    credentials = ("primary", "alt", "admin")

    job: ClassVar[Body]
    workflow: ClassVar[Body]

    @classmethod
    def resource_setup(cls) -> None:
        super().resource_setup()
        cls.job = cls.submit_job(cls.addClassResourceCleanup, duration_s=600, retries=2)
        cls.workflow = cls.submit_workflow(cls.addClassResourceCleanup, first=[], second=["first"])
        for job in (cls.job, cls.tasks_of(cls.workflow["id"])["first"]):
            cls.wait_job(job["id"], "running")

    @decorators.idempotent_id("a33a5f71-0b03-4ff5-9743-46dbcae0745d")
    def test_show_job(self) -> None:
        shown = self.member.show_job(self.job["id"])["job"]
        expected = {"name": self.job["name"], "project_id": self.member.project_id, "workflow": None}
        expected |= {"state": "running", "duration_s": 600, "retries": 2, "on_end": "delete", "ended": None}
        self.assertEqual(expected, {key: shown[key] for key in expected})
        self.assertLessEqual(shown["submitted"], shown["started"])

    @decorators.idempotent_id("ffde06b9-30d8-47fd-9c0c-df26bf23c739")
    def test_show_workflow(self) -> None:
        shown = self.member.show_workflow(self.workflow["id"])["workflow"]
        self.assertEqual(("running", {"blocked": 1, "running": 1}), (shown["state"], shown["progress"]))
        self.assertIn(shown, list(self.member.read_all("workflows")))
        tasks = self.tasks_of(shown["id"])
        self.assertEqual({"first": [], "second": ["first"]}, {name: tasks[name]["after"] for name in tasks})

    @decorators.idempotent_id("3cc841c1-2c54-4fce-8b97-558668074efe")
    def test_list_jobs_by_state_and_in_pages(self) -> None:
        blocked = self.member.read("jobs", state="blocked")["jobs"]
        self.assertEqual([self.tasks_of(self.workflow["id"])["second"]], blocked)
        running = [job["id"] for job in self.member.read_all("jobs", state="running", limit=1)]
        self.assertCountEqual([self.job["id"], self.tasks_of(self.workflow["id"])["first"]["id"]], running)

    @decorators.idempotent_id("1f07571e-6347-4863-a4fc-c1ee7715cd5b")
    def test_an_admin_sees_other_projects_only_on_request(self) -> None:
        self.assertEqual(self.job["name"], self.admin.show_job(self.job["id"])["job"]["name"])
        for all_projects in (True, False):
            jobs = self.admin.read_all("jobs", state="running", all_projects=all_projects)
            self.assertIs(all_projects, self.job["id"] in [job["id"] for job in jobs])

    @decorators.attr(type="negative")
    @decorators.idempotent_id("d1a1b973-59df-4ef5-b4d6-d1744cebe39c")
    def test_another_project_can_neither_see_nor_cancel_them(self) -> None:
        job_id, workflow_id, stranger = self.job["id"], self.workflow["id"], self.stranger
        for collection in ("jobs", "workflows"):
            self.assertNotIn(
                self.member.project_id, [one["project_id"] for one in stranger.read_all(collection)]
            )
        for job_call in (stranger.show_job, stranger.cancel_job):
            self.assert_refused(404, "job_not_found", job_call, job_id)
        for workflow_call in (stranger.show_workflow, stranger.cancel_workflow):
            self.assert_refused(404, "workflow_not_found", workflow_call, workflow_id)
        self.assert_refused(404, "workflow_not_found", stranger.read, "jobs", workflow=workflow_id)
        self.assertEqual("blocked", self.tasks_of(workflow_id)["second"]["state"])

    @decorators.idempotent_id("1056fb9b-022f-4a66-bac5-c1b3adcdc89f")
    def test_a_member_is_not_told_the_host_of_a_job(self) -> None:
        reply = self.member.show_job(self.job["id"])
        server = self.os_admin.servers_client.show_server(reply["job"]["server_id"])["server"]
        self.assertNotIn(server["OS-EXT-SRV-ATTR:host"], list(reply["job"].values()))
        self.assertNotIn("controller", reply)


class JobMistakesTest(JobTest):
    def assert_job_refused(self, **fields: Any) -> str:
        return self.assert_refused(400, "bad_request", self.submit_job, self.addCleanup, **fields)

    @decorators.attr(type="negative")
    @decorators.idempotent_id("8315bdb6-a64c-42f6-8356-95e1c5c8b980")
    def test_unknown_names_are_refused_at_once(self) -> None:
        name = new_name("absent")
        for key, value in {"flavor": name, "image": name, "key_name": name, "sites": [name]}.items():
            self.assertIn(name, self.assert_job_refused(**{key: value}))

    @decorators.attr(type="negative")
    @decorators.idempotent_id("c3bd7378-854e-47a1-a87b-3cccda413da3")
    def test_a_bad_setting_is_refused_and_named(self) -> None:
        mistakes = {
            "start_within_s": -1,
            "retries": 11,
            "on_end": "keep",
            "user_data": "%",
            "colour": "green",
        }
        for key, value in mistakes.items():
            self.assertIn(key, self.assert_job_refused(**{key: value}))

    @decorators.attr(type="negative")
    @decorators.idempotent_id("19c80fe0-6bcb-4672-94a3-8d1e8ca1847c")
    def test_a_circle_or_an_unknown_parent_is_refused(self) -> None:
        for parents in ({"hen": ["egg"], "egg": ["hen"]}, {"egg": ["hen"]}):
            message = self.assert_refused(
                400, "bad_request", self.submit_workflow, self.addCleanup, **parents
            )
            self.assertIn("egg", message)

    @decorators.attr(type="negative")
    @decorators.idempotent_id("d1aad369-5372-4eb0-84a2-55c300f4f994")
    def test_an_unknown_id_is_not_found(self) -> None:
        self.assert_refused(404, "job_not_found", self.member.show_job, data_utils.rand_uuid())
        self.assert_refused(404, "workflow_not_found", self.member.show_workflow, data_utils.rand_uuid())
