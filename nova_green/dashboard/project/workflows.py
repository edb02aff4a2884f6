"""Project > Energy > Workflows: submitting, watching and cancelling graphs of jobs."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest
from django.urls import path, reverse
from horizon import tables

from nova_green.client import Client, Json
from nova_green.core.jobs.records import ENDED
from nova_green.dashboard import api, blocks, charts, text
from nova_green.dashboard.pages import Form, Page, Panel, form_route
from nova_green.dashboard.project import jobs
from nova_green.dashboard.project.submission import WorkflowForm
from nova_green.dashboard.tables import OpenForm, Table, TableMeta, column

PANEL = "horizon:project:green_workflows"
MOST_DRAWN = 200  # tasks; a larger graph cannot be read


class Workflows(Panel):
    name = "Workflows"
    slug = "green_workflows"
    urls = __name__


def progress(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {state}" for state, count in counts.items())


class Submit(OpenForm):
    name, verbose_name, url, icon = "submit", "Submit Workflow", f"{PANEL}:submit", "plus"


class Cancel(jobs.Cancel):
    verbose_name, url = "Cancel Workflow", f"{PANEL}:cancel"


class WorkflowRow(tables.Row):
    ajax = True

    def get_data(self, request: HttpRequest, workflow_id: str) -> Any:
        return api.connect(request).workflow(workflow_id)["workflow"]


class WorkflowsTable(Table):
    key = "id"
    empty = "This project has no workflows. A workflow is a set of jobs that depend on each other."

    workflow = column("name", "Name", link=f"{PANEL}:detail", classes=["green-long"])
    state = jobs.state_column()
    tasks = column("progress", "Tasks", progress)
    submitted = column("submitted", "Submitted", text.moment)
    ended = column("ended", "Ended", text.moment)

    class Meta(TableMeta):
        name = "workflows"
        hidden_title = True
        status_columns = ("state",)
        row_class = WorkflowRow
        table_actions = (Submit,)
        row_actions = (Cancel,)


class TasksTable(Table):
    key = "id"
    empty = "No tasks are kept for this workflow."

    task = column("name", "Name", link=f"{jobs.PANEL}:detail", classes=["green-long"])
    state = jobs.state_column()
    after = column("after", "Comes after", text.joined, classes=["green-long"])
    started = column(jobs.start, "Start")
    zone = column("zone", "Zone")
    reason = column(jobs.why, "Why")

    class Meta(TableMeta):
        name = "tasks"
        verbose_name = "Tasks"
        status_columns = ("state",)
        row_class = jobs.JobRow


class Index(Page):
    page_title = "Workflows"
    live_table = WorkflowsTable

    def content(self) -> Iterator[blocks.Block | Table]:
        reply = self.client.workflows()
        yield from jobs.dispatch_notices(reply)
        yield WorkflowsTable.paged(self.request, reversed(reply["workflows"]))


class Detail(Page):
    page_title = "Workflow"
    live_table = TasksTable

    def content(self) -> Iterator[blocks.Block | Table]:
        reply = self.client.workflow(self.kwargs["workflow"])
        workflow = reply["workflow"]
        tasks = self.client.jobs(workflow=workflow["id"])["jobs"]
        yield from jobs.dispatch_notices(reply)
        yield blocks.heading(workflow["name"])
        if workflow["state"] not in ENDED:
            yield blocks.buttons({Cancel.verbose_name: reverse(Cancel.url, args=[workflow["id"]])})
        yield blocks.facts(
            {
                "ID": workflow["id"],
                "State": text.label(workflow["state"]),
                "Tasks": progress(workflow["progress"]),
                "Submitted": text.moment(workflow["submitted"]),
                "Ended": text.moment(workflow["ended"]),
            }
        )
        if len(tasks) > MOST_DRAWN:
            yield blocks.paragraph(f"The graph is not drawn, because it has more than {MOST_DRAWN} tasks.")
        elif tasks:
            yield charts.graph(tasks)
        yield TasksTable.paged(self.request, tasks)


class CancelForm(Form):
    def send(self, client: Client, data: Json) -> str:
        workflow = client.cancel_workflow(self.initial["workflow"])["workflow"]
        return f"The workflow {workflow['name']} is cancelled."


urlpatterns = [
    path("", Index.as_view(), name="index"),
    form_route(
        "submit/",
        WorkflowForm,
        Submit.verbose_name,
        "The flavor, image and network that you choose here are for tasks that name none.",
    ),
    path("<workflow>/", Detail.as_view(), name="detail"),
    form_route(
        "<workflow>/cancel/",
        CancelForm,
        Cancel.verbose_name,
        "Every task that has not ended is cancelled, and its server is deleted.",
    ),
]
