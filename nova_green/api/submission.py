"""Taking a job or a workflow: limits, names, the trust, and the record. Either all is done, or nothing."""

import contextlib
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import flask

from nova_green.api import web
from nova_green.api.schemas.jobs import SERVER_FIELDS
from nova_green.api.user_cloud import Resolved, UserCloud
from nova_green.core.jobs.records import ZONE_SEPARATOR, Job, JobState, Submission
from nova_green.core.units import DAY_S
from nova_green.db import jobs, quotas
from nova_green.db.settings import load_setting

ALWAYS_ALLOWED_JOBS = 100  # for each project, so that a few projects cannot fill the whole queue
MAX_SERVER_KINDS = 50
MAX_REQUESTS_BYTES = 6 * 2**20  # escaped for SQL, they must fit in the 16 MiB of MariaDB's largest packet
JOB_FIELDS = ("duration_s", "on_end", "retries", "require_status", "kind", "parents")


def submit(
    backend: web.Backend,
    name: str,
    start_within_s: float,
    tasks: Sequence[Mapping[str, Any]],
    is_workflow: bool,
) -> tuple[Submission, list[Job]]:
    options, context, now_s = backend.conf.green_jobs, flask.g.context, backend.clock()
    web.refuse_during_removal(backend)
    details = _controller_details(backend)
    # The early checks only spare the cloud some work. The one that counts is made with the write.
    with _within_quota():
        quotas.check_jobs(backend.database, context.project_id, quotas.Size(len(tasks), 0), _limits(options))
    allowed = {role.lower() for role in options.trust_roles}
    if not (roles := [role for role in context.roles if role.lower() in allowed]):
        raise web.ApiError(403, "forbidden", f"a job needs one of the roles {', '.join(options.trust_roles)}")

    cloud = UserCloud(flask.request.environ["keystone.token_auth"], backend.conf.keystone_authtoken)
    submission_id, made = str(uuid.uuid4()), []
    servers: dict[str, tuple[int, Resolved]] = {}
    for task in tasks:
        fields = {key: task[key] for key in SERVER_FIELDS if key in task}
        try:
            if (key := json.dumps(fields, sort_keys=True)) not in servers:
                if len(servers) >= MAX_SERVER_KINDS:
                    raise web.bad_request(f"a workflow may have {MAX_SERVER_KINDS} kinds of server")
                servers[key] = len(servers), cloud.resolve(fields, context.project_id)
            zones = _zones(task.get("sites", ()), details["sites"], cloud)
        except web.ApiError as error:
            where = f"task {task['name']!r}: " if is_workflow else ""
            raise web.ApiError(error.status, error.code, f"{where}{error}") from None
        number, server = servers[key]
        job = Job(
            str(uuid.uuid4()) if is_workflow else submission_id,
            submission_id,
            context.project_id,
            task["name"],
            JobState.BLOCKED if task.get("parents") else JobState.WAITING,
            now_s + start_within_s,
            now_s,
            *server[1:],
            zones=zones,
            created_s=now_s,
            is_task=is_workflow,
            request=number,
            **{key: task[key] for key in JOB_FIELDS if key in task},
        )
        made.append(job)

    expires_s = now_s + start_within_s + options.trust_days * DAY_S
    owner = context.project_id, context.user_id
    requests = [server.body for _, server in servers.values()]
    submission = Submission(submission_id, *owner, name, is_workflow, now_s, expires_s, None, requests)
    _check_size(backend, submission, made)
    trust_id = cloud.make_trust(context.user_id, context.project_id, details["trustee"], roles, expires_s)
    submission = replace(submission, trust_id=trust_id)
    try:
        with _within_quota():
            quotas.add_jobs(backend.database, submission, made, _limits(options))
    except Exception:
        cloud.remove_trust(trust_id)
        raise
    return submission, made


def _controller_details(backend: web.Backend) -> dict[str, Any]:
    """The trustee and the sites that the controller has stored. Refuses if no job could be started."""
    if not backend.conf.green_jobs.accept:
        raise web.ApiError(503, "jobs_closed", "this cloud takes no jobs for now")
    if not (details := load_setting(backend.database, jobs.CONTROLLER_INFO)):
        raise web.ApiError(503, "jobs_closed", "no controller has run yet, so nothing could start a job")
    if closed := details.get("closed"):
        raise web.ApiError(503, "jobs_closed", f"this cloud takes no jobs, because {closed}")
    return dict(details)


@contextlib.contextmanager
def _within_quota() -> Iterator[None]:
    try:
        yield
    except quotas.OverQuota as error:
        raise web.ApiError(429, "queue_full", str(error)) from None


def _limits(options: Any) -> quotas.JobLimits:
    return quotas.JobLimits(
        unfinished=options.max_jobs_per_project,
        unfinished_in_cloud=options.max_jobs,
        always_allowed=ALWAYS_ALLOWED_JOBS,
        kept=max(options.max_kept_jobs_per_project, options.max_jobs_per_project),
        stored_bytes=round(options.max_stored_mb_per_project * quotas.MB),
    )


def _check_size(backend: web.Backend, submission: Submission, made: Sequence[Job]) -> None:
    # A template is stored again with each kind of server that is made from it.
    if len(json.dumps(submission.requests)) > MAX_REQUESTS_BYTES:
        raise web.ApiError(
            413,
            "body_too_large",
            f"the settings of its kinds of server may take {MAX_REQUESTS_BYTES // 2**20} MiB together",
        )
    size, limits = quotas.size_of(submission, made), _limits(backend.conf.green_jobs)
    with _within_quota():
        quotas.check_jobs(backend.database, submission.project_id, size, limits)


def _zones(names: Sequence[str], sites: Mapping[str, str | None], cloud: UserCloud) -> str:
    """Each is a site's name or a zone's. A site with no zone is the whole cloud."""
    for name in names:
        if name not in sites and name not in cloud.zones():
            known = ", ".join(sorted({*sites, *cloud.zones()}))
            raise web.bad_request(f"no site or zone is named {name!r}: there are {known}")
    zones = {sites.get(name, name) or "" for name in names}
    return "" if "" in zones else ZONE_SEPARATOR.join(sorted(zones))
