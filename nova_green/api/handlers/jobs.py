"""/v1/jobs and /v1/workflows. For a project, those of other projects do not exist."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import flask

from nova_green.api import policy, web
from nova_green.api.expected_start import ExpectedStarts
from nova_green.api.handlers.maintenance import describe_controller
from nova_green.api.routing import PAGING, Reply, Request, all_projects, route
from nova_green.api.schemas import replies
from nova_green.api.schemas.jobs import (
    JOB_REQUEST,
    WORKFLOW_REQUEST,
    checked_start_within_s,
    complete,
    ordered_tasks,
    settings_in,
)
from nova_green.api.schemas.replies import NEXT_MARKER, record
from nova_green.api.submission import submit
from nova_green.core.jobs.records import (
    ACTIVE,
    ENDED,
    ZONE_SEPARATOR,
    Job,
    JobState,
    Submission,
    workflow_state,
)
from nova_green.db import jobs, quotas
from nova_green.db.settings import load_setting
from nova_green.formats import schema
from nova_green.formats.schema import list_of

routes = flask.Blueprint("jobs", __name__)

MAX_JOB_BYTES, MAX_WORKFLOW_BYTES = 128 * 2**10, 4 * 2**20
_ID = re.compile(r"[0-9a-f-]{36}")

ONE_JOB = record(job=replies.JOB, dispatching=replies.DISPATCHING)
ONE_WORKFLOW = record(workflow=replies.WORKFLOW, dispatching=replies.DISPATCHING)
JOB_FILTERS = {
    "state": schema.described(replies.JOB_STATE, "List only the jobs in this state."),
    "workflow": schema.described(replies.STRING, "List only the tasks of the workflow with this id."),
}
SUBMISSION_ERRORS = ("trust_refused", "being_removed", "queue_full", "cloud_unavailable", "jobs_closed")


@route(
    routes,
    "POST /jobs",
    policy.SUBMIT_JOBS,
    ONE_JOB,
    status=201,
    body=JOB_REQUEST,
    most_bytes=MAX_JOB_BYTES,
    errors=SUBMISSION_ERRORS,
)
def submit_job(request: Request) -> Reply:
    """Submit a job. It needs a flavor and an image."""
    backend, given = request.backend, request.body
    name, within_s = _name_and_time(backend, given, "job")
    task = complete(settings_in(given)) | {"name": name}
    _, [job] = submit(backend, name, within_s, [task], is_workflow=False)
    return _answer(backend, job=_describe(backend, [job])[0])


@route(
    routes,
    "GET /jobs",
    policy.READ_JOBS,
    record(jobs=list_of(replies.JOB), next_marker=NEXT_MARKER, dispatching=replies.DISPATCHING),
    query=JOB_FILTERS | all_projects(policy.ALL_PROJECTS) | PAGING,
    errors=["workflow_not_found"],
)
def list_jobs(request: Request) -> Reply:
    """List jobs, including the tasks of workflows."""
    backend, given = request.backend, request.query
    equal, limit = web.project_scope(given, policy.ALL_PROJECTS), web.page_size(given)
    if "state" in given:
        if given["state"] not in tuple(JobState):
            raise web.bad_request(f"state must be one of {', '.join(JobState)}")
        equal["state"] = given["state"]
    if "workflow" in given:
        workflow = _workflow(backend, given["workflow"])
        equal |= {"submission": workflow.id, "project_id": workflow.project_id}
    found = jobs.job_page(backend.database, web.marker(given), limit + 1, **equal)
    return _answer(backend, jobs=_describe(backend, found[:limit]), next_marker=_next(found, limit))


@route(routes, "GET /jobs/<name>", policy.READ_JOBS, ONE_JOB, errors=["job_not_found"])
def show_job(request: Request, name: str) -> Reply:
    """Show a job."""
    backend = request.backend
    return _answer(backend, job=_describe(backend, [_job(backend, name)])[0])


@route(routes, "POST /jobs/<name>/cancel", policy.CANCEL_JOBS, ONE_JOB, errors=["job_not_found"])
def cancel_job(request: Request, name: str) -> Reply:
    """Cancel a job."""
    backend = request.backend
    job = _job(backend, name)
    if not (job.cancel or job.state in ENDED):
        _cancel(backend, job.submission, job.id)
    return _answer(backend, job=_describe(backend, [_job(backend, name)])[0])


@route(
    routes,
    "POST /workflows",
    policy.SUBMIT_JOBS,
    ONE_WORKFLOW,
    status=201,
    body=WORKFLOW_REQUEST,
    most_bytes=MAX_WORKFLOW_BYTES,
    errors=SUBMISSION_ERRORS,
)
def submit_workflow(request: Request) -> Reply:
    """Submit a workflow. Each task needs a flavor and an image, of its own or from its template."""
    backend, given = request.backend, request.body
    name, within_s = _name_and_time(backend, given, "workflow")
    tasks = ordered_tasks(given)
    workflow, made = submit(backend, name, within_s, tasks, is_workflow=True)
    return _answer(backend, workflow=_describe_workflow(workflow, Counter(job.state for job in made)))


@route(
    routes,
    "GET /workflows",
    policy.READ_JOBS,
    record(workflows=list_of(replies.WORKFLOW), next_marker=NEXT_MARKER, dispatching=replies.DISPATCHING),
    query=all_projects(policy.ALL_PROJECTS) | PAGING,
)
def list_workflows(request: Request) -> Reply:
    """List workflows."""
    backend, given = request.backend, request.query
    limit = web.page_size(given)
    found = jobs.workflow_page(
        backend.database, web.marker(given), limit + 1, **web.project_scope(given, policy.ALL_PROJECTS)
    )
    counts = jobs.state_counts(backend.database, [one.id for one in found])
    described = [_describe_workflow(one, counts[one.id]) for one in found[:limit]]
    return _answer(backend, workflows=described, next_marker=_next(found, limit))


@route(routes, "GET /workflows/<name>", policy.READ_JOBS, ONE_WORKFLOW, errors=["workflow_not_found"])
def show_workflow(request: Request, name: str) -> Reply:
    """Show a workflow and its progress."""
    return _progress(request.backend, name)


@route(
    routes, "POST /workflows/<name>/cancel", policy.CANCEL_JOBS, ONE_WORKFLOW, errors=["workflow_not_found"]
)
def cancel_workflow(request: Request, name: str) -> Reply:
    """Cancel every task of a workflow that has not ended."""
    backend = request.backend
    if (workflow := _workflow(backend, name)).ended_s is None:
        _cancel(backend, workflow.id, None)
    return _progress(backend, name)


def _cancel(backend: web.Backend, submission: str, job_id: str | None) -> None:
    quotas.in_turn(
        backend.database, lambda: jobs.cancel(backend.database, submission, job_id, backend.clock())
    )


def _name_and_time(backend: web.Backend, given: dict[str, Any], default: str) -> tuple[str, float]:
    most_days = backend.conf.green_jobs.max_start_within_days
    return given.get("name", default), checked_start_within_s(given["start_within_s"], most_days)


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
    """Users are told only whether a controller is acting, and nothing else about it."""
    return content | {
        "dispatching": describe_controller(backend)["acting"] and not web.in_maintenance(backend)
    }


def _reason(job: Job, now_s: float, closed: str) -> str:
    if closed and job.state == JobState.WAITING:
        return f"it waits, because {closed}"
    reason = "it is being cancelled" if job.cancel and job.state in ACTIVE else job.reason
    if reason or job.problem:
        return "; ".join(filter(None, (reason, job.problem)))
    if job.state == JobState.BLOCKED:
        return "it waits for its parents"
    if job.state == JobState.WAITING:
        return (
            "it waits for free capacity" if now_s >= job.deadline_s else "it waits for a site to release it"
        )
    return ""


def _describe(backend: web.Backend, found: Sequence[Job]) -> list[dict[str, Any]]:
    closed = (load_setting(backend.database, jobs.CONTROLLER_INFO) or {}).get("closed", "")
    now_s = backend.clock()
    starts = ExpectedStarts(backend.database, now_s)
    return [
        _describe_job(job, _reason(job, now_s, closed), *((None, None) if closed else starts.of(job)))
        for job in found
    ]


def _describe_job(job: Job, reason: str, expected_s: float | None, because: str | None) -> dict[str, Any]:
    return {
        "id": job.id,
        "name": job.name,
        "state": job.state,
        "reason": reason,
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
        "expected_start": web.timestamp(expected_s),
        "expected_because": because,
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
