"""Who may do what. An operator overrides these rules in policy.yaml."""

from typing import Any

from oslo_config import cfg
from oslo_policy import policy

READ_HOSTS = "green:hosts:read"
CLEAR_HOST = "green:hosts:clear"
READ_ACTIONS = "green:actions:read"
READ_PLAN = "green:plan:read"
READ_SITES = "green:sites:read"
READ_MAINTENANCE = "green:maintenance:read"
SET_MAINTENANCE = "green:maintenance:update"


def _rule(name: str, base: str, text: str, method: str, *paths: str) -> policy.RuleDefault:
    operations: list[Any] = [{"method": method, "path": path} for path in paths]
    # The admin of a domain is not an operator of the cloud.
    scopes = ["project", "system"]
    return policy.DocumentedRuleDefault(name, f"rule:{base}", text, operations, scope_types=scopes)


def list_rules() -> list[policy.RuleDefault]:
    return [
        policy.RuleDefault("green:read", "role:admin", "Who may see the state of the whole cloud."),
        policy.RuleDefault("green:change", "role:admin", "Who may change it."),
        _rule(READ_HOSTS, "green:read", "List and show hosts.", "GET", "/v1/hosts", "/v1/hosts/{name}"),
        _rule(CLEAR_HOST, "green:change", "Clear or forget a host.", "POST", "/v1/hosts/{name}/clear"),
        _rule(READ_ACTIONS, "green:read", "List actions.", "GET", "/v1/actions"),
        _rule(READ_PLAN, "green:read", "Show the plan of moves.", "GET", "/v1/plan"),
        _rule(READ_SITES, "green:read", "Show sites.", "GET", "/v1/sites"),
        _rule(READ_MAINTENANCE, "green:read", "Show maintenance.", "GET", "/v1/maintenance"),
        _rule(SET_MAINTENANCE, "green:change", "Begin or end maintenance.", "PUT", "/v1/maintenance"),
    ]


def open_enforcer(conf: cfg.ConfigOpts) -> policy.Enforcer:
    enforcer = policy.Enforcer(conf)
    enforcer.register_defaults(list_rules())
    enforcer.load_rules()
    return enforcer
