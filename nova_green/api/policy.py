"""Who may do what. An operator overrides these rules in policy.yaml."""

from typing import Any

from oslo_config import cfg
from oslo_policy import policy

READ_HOSTS = "green:hosts:read"
CLEAR_HOST = "green:hosts:clear"
WAKE_HOST = "green:hosts:wake"
SLEEP_HOST = "green:hosts:sleep"
HOLD_HOST = "green:hosts:hold"
RELEASE_HOST = "green:hosts:release"
VOUCH_FOR_BMC = "green:hosts:vouch"
UNVOUCH_BMC = "green:hosts:unvouch"
READ_BOOKINGS = "green:bookings:read"
CREATE_BOOKING = "green:bookings:create"
DELETE_BOOKING = "green:bookings:delete"
READ_HEADROOM = "green:headroom:read"
FORGET_BURSTS = "green:bursts:forget"
READ_ACTIONS = "green:actions:read"
READ_PLAN = "green:plan:read"
READ_SITES = "green:sites:read"
READ_MAINTENANCE = "green:maintenance:read"
SET_MAINTENANCE = "green:maintenance:update"
REMOVE = "green:removal:update"
READ_DECISIONS = "green:decisions:read"
READ_USAGE = "green:usage:read"
ALL_USAGE = "green:usage:all_projects"
READ_SAVINGS = "green:savings:read"
READ_RATES = "green:rates:read"
SET_RATES = "green:rates:update"
READ_MOVABILITY = "green:movability:read"
SUBMIT_JOBS = "green:jobs:submit"
READ_JOBS = "green:jobs:read"
CANCEL_JOBS = "green:jobs:cancel"
ALL_PROJECTS = "green:jobs:all_projects"
READ_POOLS = "green:pools:read"
CHANGE_POOLS = "green:pools:update"
REPORT_POOLS = "green:pools:report"
VALUE_POOLS = "green:pools:value"
ALL_POOLS = "green:pools:all_projects"


def _rule(name: str, base: str, text: str, method: str, *paths: str) -> policy.RuleDefault:
    operations: list[Any] = [{"method": method, "path": path} for path in paths]
    # The admin of a domain is not an operator of the cloud.
    scopes = ["project"] if name == SUBMIT_JOBS else ["project", "system"]
    return policy.DocumentedRuleDefault(name, f"rule:{base}", text, operations, scope_types=scopes)


def list_rules() -> list[policy.RuleDefault]:
    jobs, one = ("/v1/jobs", "/v1/workflows"), ("/v1/jobs/{id}", "/v1/workflows/{id}")
    pool = "/v1/pools/{pool}"
    return [
        policy.RuleDefault("green:read", "role:admin", "Who may see the state of the whole cloud."),
        policy.RuleDefault("green:change", "role:admin", "Who may change the state of the whole cloud."),
        _rule(READ_HOSTS, "green:read", "List and show hosts.", "GET", "/v1/hosts", "/v1/hosts/{name}"),
        _rule(CLEAR_HOST, "green:change", "Clear or forget a host.", "POST", "/v1/hosts/{name}/clear"),
        _rule(WAKE_HOST, "green:change", "Order a host to wake.", "POST", "/v1/hosts/{name}/wake"),
        _rule(SLEEP_HOST, "green:change", "Order a host to sleep.", "POST", "/v1/hosts/{name}/sleep"),
        _rule(HOLD_HOST, "green:change", "Keep a host awake.", "POST", "/v1/hosts/{name}/hold"),
        _rule(RELEASE_HOST, "green:change", "End a hold or an order.", "POST", "/v1/hosts/{name}/release"),
        _rule(VOUCH_FOR_BMC, "green:change", "Vouch for a host's BMC.", "POST", "/v1/hosts/{name}/vouch"),
        _rule(UNVOUCH_BMC, "green:change", "Withdraw a vouching.", "POST", "/v1/hosts/{name}/unvouch"),
        _rule(READ_BOOKINGS, "green:read", "List bookings.", "GET", "/v1/bookings"),
        _rule(CREATE_BOOKING, "green:change", "Book capacity.", "POST", "/v1/bookings"),
        _rule(DELETE_BOOKING, "green:change", "Delete a booking.", "DELETE", "/v1/bookings/{name}"),
        _rule(READ_HEADROOM, "green:read", "Show headroom and bursts.", "GET", "/v1/headroom", "/v1/bursts"),
        _rule(FORGET_BURSTS, "green:change", "Forget bursts.", "POST", "/v1/bursts/forget"),
        _rule(READ_ACTIONS, "green:read", "List actions.", "GET", "/v1/actions"),
        _rule(
            READ_PLAN,
            "green:read",
            "Show the plan of moves, and what blocks it.",
            "GET",
            "/v1/plan",
            "/v1/blockers",
        ),
        _rule(READ_SITES, "green:read", "Show sites.", "GET", "/v1/sites"),
        _rule(READ_MAINTENANCE, "green:read", "Show maintenance.", "GET", "/v1/maintenance", "/v1/removal"),
        _rule(SET_MAINTENANCE, "green:change", "Begin or end maintenance.", "PUT", "/v1/maintenance"),
        _rule(REMOVE, "green:change", "End all jobs and pools, to uninstall.", "PUT", "/v1/removal"),
        _rule(READ_DECISIONS, "green:read", "List decisions.", "GET", "/v1/decisions", "/v1/schedulers"),
        _rule(READ_SAVINGS, "green:read", "Show savings.", "GET", "/v1/savings", "/v1/hosts/{name}/energy"),
        _rule(READ_RATES, "green:read", "List prices and carbon factors.", "GET", "/v1/rates"),
        _rule(SET_RATES, "green:change", "Set or delete prices and carbon factors.", "POST", "/v1/rates"),
        policy.RuleDefault(
            "green:member", "role:member or role:_member_ or role:admin", "Who may use a project."
        ),
        policy.RuleDefault("green:reader", "role:reader or rule:green:member", "Who may look at a project."),
        _rule(SUBMIT_JOBS, "green:member", "Submit jobs and workflows.", "POST", *jobs),
        _rule(
            READ_JOBS, "green:reader", "List and show the project's jobs and workflows.", "GET", *jobs, *one
        ),
        _rule(
            CANCEL_JOBS,
            "green:member",
            "Cancel the project's jobs and workflows.",
            "POST",
            *(f"{path}/cancel" for path in one),
        ),
        _rule(
            ALL_PROJECTS,
            "green:change",
            "List, show and cancel the jobs and workflows of any project.",
            "GET",
            *jobs,
        ),
        _rule(READ_POOLS, "green:reader", "List and show the project's pools.", "GET", "/v1/pools", pool),
        _rule(CHANGE_POOLS, "green:member", "Create, change and delete the project's pools.", "PATCH", pool),
        _rule(
            REPORT_POOLS,
            "green:member",
            "Post the metrics of the project's pools.",
            "POST",
            f"{pool}/metrics",
        ),
        _rule(
            VALUE_POOLS,
            "green:change",
            "Set the utility of a pool, and set or see its sources.",
            "PATCH",
            pool,
        ),
        _rule(ALL_POOLS, "green:change", "Use the other rules for pools on any project.", "GET", "/v1/pools"),
        _rule(
            READ_MOVABILITY,
            "green:reader",
            "Show whether a server may be moved.",
            "GET",
            "/v1/servers/{server}/movability",
        ),
        _rule(READ_USAGE, "green:reader", "Show the project's energy and carbon.", "GET", "/v1/usage"),
        _rule(
            ALL_USAGE, "green:read", "Show the energy and carbon of any project or host.", "GET", "/v1/usage"
        ),
    ]


def open_enforcer(conf: cfg.ConfigOpts) -> policy.Enforcer:
    enforcer = policy.Enforcer(conf)
    enforcer.register_defaults(list_rules())
    enforcer.load_rules()
    return enforcer
