"""The base of the tests that submit jobs. Every job gets a real server, in every mode of the controller."""

from collections.abc import Callable
from typing import Any

from nova_green_tempest_plugin.services.base import Body
from nova_green_tempest_plugin.tests.base import CONF, GreenTest, new_name, wait_for

AddCleanup = Callable[..., None]


def server_settings() -> Body:
    return {"flavor": CONF.compute.flavor_ref, "image": CONF.compute.image_ref, "networks": "none"}


def job_request(**fields: Any) -> Body:
    return {"name": new_name("job"), "start_within_s": 0} | server_settings() | fields


def workflow_request(**parents: list[str]) -> Body:
    """Each keyword is a task, with the tasks that it comes after."""
    return {
        "name": new_name("workflow"),
        "start_within_s": 0,
        "templates": {"usual": server_settings()},
        "tasks": [{"name": name, "template": "usual", "after": after} for name, after in parents.items()],
    }


class JobTest(GreenTest):
    """`add_cleanup` is `addCleanup` for what one test uses, and `addClassResourceCleanup` for a class."""

    @classmethod
    def submit_job(cls, add_cleanup: AddCleanup, **fields: Any) -> Body:
        reply = cls.member.submit_job(**job_request(**fields))
        add_cleanup(cls.end_job, reply["job"]["id"])
        cls._require_dispatching(reply)
        return reply["job"]

    @classmethod
    def submit_workflow(cls, add_cleanup: AddCleanup, **parents: list[str]) -> Body:
        reply = cls.member.submit_workflow(**workflow_request(**parents))
        add_cleanup(cls.end_workflow, reply["workflow"]["id"])
        cls._require_dispatching(reply)
        return reply["workflow"]

    @classmethod
    def tasks_of(cls, workflow_id: str) -> dict[str, Body]:
        return {job["name"]: job for job in cls.member.read_all("jobs", workflow=workflow_id)}

    @classmethod
    def wait_job(cls, job_id: str, state: str) -> Body:
        job = cls._wait(job_id, f"to be {state}", lambda job: job["state"] == state or job["ended"])
        if job["state"] != state:
            raise cls.failureException(f"The job has ended, and is not {state}: {job}")
        return job

    @classmethod
    def end_job(cls, job_id: str) -> None:
        try:
            cls._wait_out_build(job_id)
        finally:
            cls.member.cancel_job(job_id)
        cls._wait(job_id, "to end", lambda job: job["ended"])

    @classmethod
    def end_workflow(cls, workflow_id: str) -> None:
        try:
            for task in cls.tasks_of(workflow_id).values():
                cls._wait_out_build(task["id"])
        finally:
            cls.member.cancel_workflow(workflow_id)
        for task in cls.tasks_of(workflow_id).values():
            cls._wait(task["id"], "to end", lambda job: job["ended"])

    @classmethod
    def _wait_out_build(cls, job_id: str) -> None:
        """Nova counts a server that is deleted while it builds as a failure, and then ranks its host last."""
        cls._wait(job_id, "to have its server built", lambda job: job["state"] != "starting")

    @classmethod
    def _wait(cls, job_id: str, what: str, is_done: Callable[[Body], object]) -> Body:
        return wait_for(f"job {job_id} {what}", lambda: cls.member.show_job(job_id)["job"], is_done)

    @classmethod
    def _require_dispatching(cls, reply: Body) -> None:
        if not reply["dispatching"]:
            raise cls.failureException("No job can start: maintenance is on, or no controller is acting")
