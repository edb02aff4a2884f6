"""Project > Energy > Jobs: submitting, watching and cancelling jobs."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest
from django.urls import path, reverse
from horizon import tables

from nova_green.client import Client, Json
from nova_green.core.jobs.records import ENDED
from nova_green.dashboard import api, blocks, text
from nova_green.dashboard.pages import Form, Page, Panel, form_route
from nova_green.dashboard.project.submission import JobForm
from nova_green.dashboard.tables import OpenForm, Table, TableMeta, column

PANEL = "horizon:project:green_jobs"


class Jobs(Panel):
    name = "Jobs"
    slug = "green_jobs"
    urls = __name__


def state_column() -> Any:
    """Horizon keeps refreshing a row whose state is not among the choices."""
    return column("state", "State", text.label, status=True, status_choices=[(one, True) for one in ENDED])


def dispatch_notices(reply: Json) -> list[blocks.Block]:
    why = "No job can start or end at present. The cloud is in maintenance, or its controller is not running."
    return [] if reply["dispatching"] else [blocks.notice(why, "warning")]


def start(job: Json) -> str | None:
    if job["expected_start"]:
        return f"Expected at {text.moment(job['expected_start'])}"
    return text.moment(job["started"])


def why(job: Json) -> str | None:
    return text.sentence(text.joined(dict.fromkeys([job["reason"], job["expected_because"]])))


class Submit(OpenForm):
    name, verbose_name, url, icon = "submit", "Submit Job", f"{PANEL}:submit", "plus"


class Cancel(OpenForm):
    name, verbose_name, url = "cancel", "Cancel Job", f"{PANEL}:cancel"

    def allowed(self, request: HttpRequest, datum: Json) -> bool:
        return datum["state"] not in ENDED


class JobRow(tables.Row):
    ajax = True

    def get_data(self, request: HttpRequest, job_id: str) -> Any:
        return api.connect(request).job(job_id)["job"]


class JobsTable(Table):
    key = "id"
    empty = "This project has no jobs. A job is a server whose start may wait for green energy."

    job = column("name", "Name", link=f"{PANEL}:detail", classes=["green-long"])
    state = state_column()
    flavor = column("flavor", "Flavor")
    started = column(start, "Start")
    deadline = column("deadline", "Latest start", text.moment)
    reason = column(why, "Why")

    class Meta(TableMeta):
        name = "jobs"
        hidden_title = True
        status_columns = ("state",)
        row_class = JobRow
        table_actions = (Submit,)
        row_actions = (Cancel,)


class Index(Page):
    page_title = "Jobs"
    live_table = JobsTable

    def content(self) -> Iterator[blocks.Block | Table]:
        reply = self.client.jobs()
        yield from dispatch_notices(reply)
        yield JobsTable.paged(self.request, (job for job in reversed(reply["jobs"]) if not job["workflow"]))


class Detail(Page):
    page_title = "Job"

    def content(self) -> Iterator[blocks.Block]:
        reply = self.client.job(self.kwargs["job"])
        job = reply["job"]
        yield from dispatch_notices(reply)
        yield blocks.heading(job["name"])
        if job["state"] not in ENDED:
            yield blocks.buttons({Cancel.verbose_name: reverse(Cancel.url, args=[job["id"]])})
        yield blocks.facts(
            {
                "ID": job["id"],
                "State": text.label(job["state"]),
                "Why": why(job),
                "Workflow": job["workflow"],
                "Comes after": ", ".join(job["after"]),
                "Flavor": job["flavor"],
                "Allowed sites": ", ".join(job["sites"]),
                "Zone": job["zone"],
                "Server": job["server_id"],
                "Submitted": text.moment(job["submitted"]),
                "Start": start(job),
                "Latest start": text.moment(job["deadline"]),
                "Expected run time": text.duration(job["duration_s"]),
                "Ended": text.moment(job["ended"]),
                "Exit status": job["exit_status"],
                "Failed runs": job["failures"],
                "Retries allowed": job["retries"],
            }
        )


class CancelForm(Form):
    def send(self, client: Client, data: Json) -> str:
        return f"The job {client.cancel_job(self.initial['job'])['job']['name']} is cancelled."


urlpatterns = [
    path("", Index.as_view(), name="index"),
    form_route(
        "submit/",
        JobForm,
        Submit.verbose_name,
        "Its server is created when there is green energy, or else by its latest start.",
    ),
    path("<job>/", Detail.as_view(), name="detail"),
    form_route(
        "<job>/cancel/",
        CancelForm,
        Cancel.verbose_name,
        "The job's server is deleted, and the tasks that depend on the job are skipped.",
    ),
]
