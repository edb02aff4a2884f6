"""[green_jobs]: users' deferrable jobs and workflows."""

from oslo_config import cfg

from nova_green.core.jobs.lead import QUEUE_LEAD_S
from nova_green.core.units import DAY_S

GROUP = cfg.OptGroup(
    "green_jobs",
    help="These options control users' jobs and workflows. nova-green-controller and nova-green-api "
    "read them from nova-green.conf, and both need the same values. Jobs are started even when "
    "[green_activation] is in advise mode.",
)

OPTS = [
    cfg.BoolOpt(
        "accept",
        default=True,
        help="If false, the API refuses new jobs. Jobs that it has already accepted still run.",
    ),
    cfg.StrOpt(
        "queue_policy",
        default="learned",
        help="This policy chooses which of a project's released jobs starts next. Give `learned` for the "
        "shipped policy, the path of an ONNX policy file, or the rule `earliest-deadline`. That rule "
        "is also used when a policy fails.",
    ),
    cfg.StrOpt(
        "routing_policy",
        default="learned",
        help="This policy chooses the site for each job. Give `learned` for the shipped policy, the path "
        "of an ONNX policy file, or the rule `green-surplus`. That rule is also used when a policy "
        "fails.",
    ),
    cfg.FloatOpt(
        "lead_s",
        default=120.0,
        min=0,
        max=DAY_S,
        help="A job stops waiting for green energy when its deadline is this many seconds, plus two "
        "cycles, away.",
    ),
    cfg.FloatOpt(
        "queue_lead_s",
        default=QUEUE_LEAD_S,
        min=0,
        max=DAY_S,
        help="While more jobs wait than could run at once, they stop waiting for green energy this many "
        "seconds sooner. Keep it above the longest that a job would queue if none were deferred.",
    ),
    cfg.FloatOpt(
        "patience_s",
        default=600.0,
        min=0,
        max=DAY_S,
        help="When a released job has waited for this many seconds, the queue policy may no longer start "
        "other jobs ahead of it. When a job is overdue by this many seconds because it fits nowhere, "
        "the controller starts to keep capacity free for it.",
    ),
    cfg.IntOpt(
        "max_starts_per_cycle",
        default=50,
        min=1,
        max=10_000,
        help="The controller starts at most this many jobs in one cycle. It creates their servers one "
        "after another.",
    ),
    cfg.FloatOpt(
        "settle_s",
        default=300.0,
        min=1,
        max=DAY_S,
        help="If Nova's answer to a request for a server is lost, the controller looks for that server for "
        "this many seconds before it asks again. Keep the value above the longest time that nova-api "
        "may spend on a request.",
    ),
    cfg.FloatOpt(
        "console_interval_s",
        default=60.0,
        min=0,
        max=DAY_S,
        help="The controller reads the console of each running job this often, in seconds, to see whether "
        "it has printed its final result. It reads at most 20 such consoles in one cycle.",
    ),
    cfg.FloatOpt(
        "result_timeout_s",
        default=1800.0,
        min=0,
        max=30 * DAY_S,
        help="If Nova keeps failing to show the console of a stopped job, the job fails after this many "
        "seconds. Its server is kept until then.",
    ),
    cfg.FloatOpt(
        "transfer_mb_per_s",
        default=100.0,
        min=0.001,
        max=1e9,
        help="The routing policy assumes that data moves between sites at this many megabytes a second. "
        "nova-green itself moves no data.",
    ),
    cfg.IntOpt(
        "max_jobs_per_project",
        default=10_000,
        min=1,
        help="A project may have at most this many unfinished jobs. Each task of a workflow counts as one "
        "job.",
    ),
    cfg.IntOpt(
        "max_jobs",
        default=100_000,
        min=1,
        help="All projects together may have at most this many unfinished jobs. This limit never keeps a "
        "project from having 100.",
    ),
    cfg.IntOpt(
        "max_kept_jobs_per_project",
        default=30_000,
        min=1,
        help="A project may have the records of at most this many jobs, finished or not. Its oldest finished "
        "jobs and workflows are deleted to make way for new ones. A value below `max_jobs_per_project` "
        "counts as that value.",
    ),
    cfg.FloatOpt(
        "max_stored_mb_per_project",
        default=64.0,
        min=0.01,
        max=1e6,
        help="The jobs of a project may take at most this many megabytes in the database, including the "
        "user data of those that have not ended. Its oldest finished jobs and workflows are deleted to make "
        "way for new ones.",
    ),
    cfg.FloatOpt(
        "max_start_within_days",
        default=30.0,
        min=0,
        max=366,
        help="The API refuses a job whose deadline is more than this many days away.",
    ),
    cfg.FloatOpt(
        "trust_days",
        default=14.0,
        min=0.001,
        max=366,
        help="A job's keystone trust expires this many days after the job's deadline. A job that has not "
        "started by then fails.",
    ),
    cfg.ListOpt(
        "trust_roles",
        default=["member", "_member_", "reader", "creator"],
        help="A job's keystone trust delegates these roles to the controller, as far as the user has them.",
    ),
    cfg.FloatOpt(
        "keep_days",
        default=30.0,
        min=0,
        max=3660,
        help="The record of a finished job is deleted after this many days, or sooner if its project "
        "needs the space.",
    ),
]
