"""[green_jobs]: users' deferrable jobs and workflows."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    "green_jobs",
    help="Users' deferrable jobs and workflows. Give nova-green-api and the controller the same values.",
)

OPTS = [
    cfg.BoolOpt(
        "accept",
        default=True,
        help="Whether the API takes new jobs. Those that it has taken still run.",
    ),
    cfg.StrOpt(
        "queue_policy",
        default="learned",
        help="What orders a project's released jobs: `learned`, the path of an ONNX policy file, or the rule "
        "`earliest-deadline`, which also stands in for a policy that fails.",
    ),
    cfg.StrOpt(
        "routing_policy",
        default="learned",
        help="What chooses among sites: `learned`, the path of an ONNX policy file, or the rule "
        "`green-surplus`, which also stands in for a policy that fails.",
    ),
    cfg.FloatOpt(
        "lead_s",
        default=120.0,
        min=0,
        max=86_400,
        help="A job is started this many seconds, and two cycles, before its deadline at the latest.",
    ),
    cfg.FloatOpt(
        "patience_s",
        default=600.0,
        min=0,
        max=86_400,
        help="Once a released job has waited this long, the queue policy may no longer pass it over. Once a "
        "job is overdue by this long for want of room, room is gathered for it.",
    ),
    cfg.IntOpt(
        "max_starts_per_cycle",
        default=50,
        min=1,
        max=10_000,
        help="Servers that are created in a cycle, one after another.",
    ),
    cfg.FloatOpt(
        "settle_s",
        default=300.0,
        min=1,
        max=86_400,
        help="If Nova's answer to a create call is lost, the server is looked for this many seconds before "
        "it is asked for again. Keep it above the longest time that nova-api may spend on a request.",
    ),
    cfg.FloatOpt(
        "transfer_mb_per_s",
        default=100.0,
        min=0.001,
        max=1e9,
        help="The rate at which tasks' data moves between sites, which the routing policy weighs.",
    ),
    cfg.IntOpt(
        "max_jobs_per_project",
        default=10_000,
        min=1,
        help="Unfinished jobs of one project, with each task of a workflow counted.",
    ),
    cfg.IntOpt(
        "max_jobs",
        default=100_000,
        min=1,
        help="Unfinished jobs of all projects. Each project may have 100, however full the queue is.",
    ),
    cfg.FloatOpt("max_start_within_days", default=30.0, min=0, max=366, help="The furthest deadline."),
    cfg.FloatOpt(
        "trust_days",
        default=14.0,
        min=0.001,
        max=366,
        help="A trust expires this long after the deadline. A job that has not started by then fails.",
    ),
    cfg.ListOpt(
        "trust_roles",
        default=["member", "_member_", "reader", "creator"],
        help="The roles that a trust delegates, of those that the user has.",
    ),
    cfg.FloatOpt("keep_days", default=30.0, min=0, max=3660, help="Days for which ended jobs are kept."),
]
