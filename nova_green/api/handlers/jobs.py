"""/v1/jobs and /v1/workflows. A project sees its own, and is told that there are no others."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.api.schemas import jobs as job_request
from nova_green.api.submission import submit
from nova_green.core.jobs.records import ACTIVE, ZONE_SEPARATOR, Job, JobState, Submission, workflow_state
from nova_green.db import jobs

routes = flask.Blueprint("jobs", __name__)

MAX_JOB_BYTES, MAX_WORKFLOW_BYTES = 128 * 2**10, 4 * 2**20
_ID = re.compile(r"[0-9a-f-]{36}")


@routes.post("/jobs")
def submit_job() -> tuple[dict[str, Any], int]:
    backend = web.authorize(policy.SUBMIT_JOBS)
    given = web.body("name", "start_within_s", *job_request.FIELDS, most_bytes=MAX_JOB_BYTES)
    name, within_s = _name_and_time(backend, given, "job")
    task = job_request.complete(job_request.checked_fields(given)) | {"name": name}
    _, [job] = submit(backend, name, within_s, [task], is_workflow=False)
    return _answer(backend, job=_describe(job, backend.clock())), 201


@routes.get("/jobs")
def list_jobs() -> dict[str, Any]:
    backend = web.authorize(policy.READ_JOBS)
    given = web.query("state", "workflow", "all_projects", "marker", "limit")
    equal, limit = web.project_scope(given, policy.ALL_PROJECTS), web.page_size(given)
    if "state" in given:
        if given["state"] not in tuple(JobState):
            raise web.bad_request(f"state must be one of {', '.join(JobState)}")
        equal["state"] = given["state"]
    if "workflow" in given:
        workflow = _workflow(backend, given["workflow"])
        equal |= {"submission": workflow.id, "project_id": workflow.project_id}
    found, now_s = jobs.job_page(backend.database, web.marker(given), limit + 1, **equal), backend.clock()
    return _answer(
        backend, jobs=[_describe(job, now_s) for job in found[:limit]], next_marker=_next(found, limit)
    )


@routes.get("/jobs/<name>")
def show_job(name: str) -> dict[str, Any]:
    backend = web.authorize(policy.READ_JOBS)
    return _answer(backend, job=_describe(_job(backend, name), backend.clock()))


@routes.post("/jobs/<name>/cancel")
def cancel_job(name: str) -> dict[str, Any]:
    backend = web.authorize(policy.CANCEL_JOBS)
    job = _job(backend, name)
    jobs.cancel(backend.database, job.submission, job.id, backend.clock())
    return _answer(backend, job=_describe(_job(backend, name), backend.clock()))


@routes.post("/workflows")
def submit_workflow() -> tuple[dict[str, Any], int]:
    backend = web.authorize(policy.SUBMIT_JOBS)
    given = web.body("name", "start_within_s", "templates", "tasks", most_bytes=MAX_WORKFLOW_BYTES)
    name, within_s = _name_and_time(backend, given, "workflow")
    tasks = job_request.checked_tasks(given.get("tasks"), given.get("templates", {}))
    workflow, made = submit(backend, name, within_s, tasks, is_workflow=True)
    return _answer(backend, workflow=_describe_workflow(workflow, Counter(job.state for job in made))), 201


@routes.get("/workflows")
def list_workflows() -> dict[str, Any]:
    backend = web.authorize(policy.READ_JOBS)
    given = web.query("all_projects", "marker", "limit")
    limit = web.page_size(given)
    found = jobs.workflow_page(
        backend.database, web.marker(given), limit + 1, **web.project_scope(given, policy.ALL_PROJECTS)
    )
    counts = jobs.state_counts(backend.database, [one.id for one in found])
    described = [_describe_workflow(one, counts[one.id]) for one in found[:limit]]
    return _answer(backend, workflows=described, next_marker=_next(found, limit))


@routes.get("/workflows/<name>")
def show_workflow(name: str) -> dict[str, Any]:
    return _progress(web.authorize(policy.READ_JOBS), name)


@routes.post("/workflows/<name>/cancel")
def cancel_workflow(name: str) -> dict[str, Any]:
    backend = web.authorize(policy.CANCEL_JOBS)
    jobs.cancel(backend.database, _workflow(backend, name).id, None, backend.clock())
    return _progress(backend, name)


def _name_and_time(backend: web.Backend, given: dict[str, Any], default: str) -> tuple[str, float]:
    most_days = backend.conf.green_jobs.max_start_within_days
    name = job_request.checked_name(given.get("name", default), "name")
    return name, job_request.checked_start_within_s(given.get("start_within_s"), most_days)


def _next(found: Sequence[Job | Submission], limit: int) -> str | None:
    return str(found[limit - 1].seq) if len(found) > limit else None


def _is_visible(backend: web.Backend, project_id: str) -> bool:
    return project_id == flask.g.context.project_id or web.allows(backend, policy.ALL_PROJECTS)


def _job(backend: web.Backend, name: str) -> Job:
    job = jobs.load_job(backend.database, id=name) if _ID.fullmatch(name) else None
    if not (job and _is_visible(backend, job.project_id)):
        raise web.ApiError(404, "job_not_found", "your project has no job with this id")
    return job


def _workflow(backend: web.Backend, name: str) -> Submission:
    found = jobs.load_submission(backend.database, name) if _ID.fullmatch(name) else None
    if not (found and found.is_workflow and _is_visible(backend, found.project_id)):
        raise web.ApiError(404, "workflow_not_found", "your project has no workflow with this id")
    return found


def _progress(backend: web.Backend, name: str) -> dict[str, Any]:
    workflow = _workflow(backend, name)
    counts = jobs.state_counts(backend.database, [workflow.id])[workflow.id]
    return _answer(backend, workflow=_describe_workflow(workflow, counts))


def _answer(backend: web.Backend, **content: Any) -> dict[str, Any]:
    """Of the controller, users learn only whether one is at work."""
    return content | {
        "dispatching": describe_controller(backend)["acting"] and not web.in_maintenance(backend)
    }


def _describe(job: Job, now_s: float) -> dict[str, Any]:
    usual = {
        JobState.BLOCKED: "it waits for its parents",
        JobState.WAITING: "it waits for room"
        if now_s >= job.deadline_s
        else "it waits for a site to release it",
    }
    cancelling = job.cancel and job.state in ACTIVE
    return {
        "id": job.id,
        "name": job.name,
        "state": job.state,
        "reason": "it is being cancelled" if cancelling else job.reason or usual.get(JobState(job.state), ""),
        "project_id": job.project_id,
        "workflow": job.submission if job.is_task else None,
        "after": list(job.parents),
        "flavor": job.flavor,
        "sites": job.zones.split(ZONE_SEPARATOR) if job.zones else [],
        "zone": job.zone,
        "server_id": job.server_id,
        "exit_status": job.exit_status,
        "failures": job.failures,
        "retries": job.retries,
        "on_end": job.on_end,
        "duration_s": job.duration_s,
        "submitted": web.timestamp(job.created_s),
        "deadline": web.timestamp(job.deadline_s),
        "started": web.timestamp(job.sent_s),
        "ended": web.timestamp(job.ended_s),
    }


def _describe_workflow(workflow: Submission, counts: Counter[str]) -> dict[str, Any]:
    return {
        "id": workflow.id,
        "name": workflow.name,
        "state": workflow_state(counts),
        "project_id": workflow.project_id,
        "tasks": counts.total(),
        "progress": {state: counts[state] for state in JobState if counts[state]},
        "submitted": web.timestamp(workflow.created_s),
        "ended": web.timestamp(workflow.ended_s),
    }
