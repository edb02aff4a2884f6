"""The JSON Schemas of what the API returns. A title gives one a name in the OpenAPI description."""

from nova_green.core.jobs.records import JobState
from nova_green.core.records import Order, Phase
from nova_green.formats.schema import Schema, described, list_of, map_of, nullable


def record(title: str = "", /, **fields: Schema) -> Schema:
    """An object that always has these fields. A later release may add more."""
    named = {"title": title} if title else {}
    return named | {"type": "object", "properties": fields, "required": list(fields)}


def extended(base: Schema, title: str, /, **fields: Schema) -> Schema:
    return record(title, **base["properties"], **fields)


STRING: Schema = {"type": "string"}
NUMBER: Schema = {"type": "number"}
INTEGER: Schema = {"type": "integer"}
BOOLEAN: Schema = {"type": "boolean"}
OBJECT: Schema = {"type": "object"}
STRINGS = list_of(STRING)
DATE = STRING | {"format": "date"}
TIME = nullable(STRING | {"format": "date-time"})
STRING_OR_NULL, NUMBER_OR_NULL, INTEGER_OR_NULL = map(nullable, (STRING, NUMBER, INTEGER))
NEXT_MARKER = described(STRING_OR_NULL, "The `marker` of the next page. It is null on the last page.")

VERSION = record("Version", id=STRING, status=STRING, links=list_of(record(rel=STRING, href=STRING)))
CONTROLLER = record(
    "Controller",
    acting=described(BOOLEAN, "Whether a controller has finished a cycle lately."),
    name=STRING_OR_NULL,
    mode=STRING_OR_NULL,
    last_cycle=TIME,
    sleep_suspended=described(STRINGS, "The reasons why no host is put to sleep."),
    clock_problems=described(STRINGS, "The steps of clocks, and their differences, that have been noticed."),
    held_requests=described(INTEGER, "The number of requests that waited for hosts in the last cycle."),
    notices=described(
        list_of(record(controller=STRING, subject=STRING, text=STRING, is_failure=BOOLEAN)),
        "What the running controllers have found wrong with their configuration or their inventory.",
    ),
)

ACTION = record(
    "Action",
    time=TIME,
    host=STRING_OR_NULL,
    action=STRING,
    advised=described(BOOLEAN, "Whether it was only advised, and not done."),
    saving_w=NUMBER_OR_NULL,
    reason=STRING,
)
HOST = record(
    "Host",
    host=STRING,
    state=described(STRING, "The phase, or quarantined, disabled, down, unreachable, missing or unknown."),
    managed=BOOLEAN,
    zone=STRING_OR_NULL,
    phase=STRING | {"enum": [phase.value for phase in Phase]},
    phase_since=TIME,
    phase_reason=STRING_OR_NULL,
    awake_because=described(STRINGS, "The reasons why it does not sleep."),
    hold_until=described(TIME, "A hold that lasts until it is released ends in the year 9999."),
    hold_reason=STRING_OR_NULL,
    order=described(
        nullable(STRING | {"enum": [order.value for order in Order]}),
        "The operator's order that the controller has yet to carry out.",
    ),
    order_reason=STRING_OR_NULL,
    asleep_by_order=described(BOOLEAN, "Whether it sleeps by an order, and so is not woken for headroom."),
    cannot_wake=described(STRING_OR_NULL, "Why it will not come back without the operator's help."),
    quarantine=STRING_OR_NULL,
    failures=INTEGER,
    wake_s=described(NUMBER_OR_NULL, "The last measured time from power-on to service."),
    saving_w=NUMBER_OR_NULL,
    saved_kwh=NUMBER,
    advised_kwh=NUMBER,
    power_w=NUMBER_OR_NULL,
    power_scope=STRING_OR_NULL,
    power_source=STRING_OR_NULL,
    inlet_c=NUMBER_OR_NULL,
    sensor_problem=STRING_OR_NULL,
    bmc_unreachable=BOOLEAN,
    report_source=described(STRING_OR_NULL, "Where its load and identity come from: sampler or prometheus."),
    report_age_s=NUMBER_OR_NULL,
    load_pct=NUMBER_OR_NULL,
    nova_version=INTEGER_OR_NULL,
    model=described(STRING_OR_NULL, "The maker, product and CPU, as its sampler reports them."),
    curve_status=STRING_OR_NULL,
    curve_scope=STRING_OR_NULL,
    curve_w=described(nullable(list_of(NUMBER)), "The watts at 0%, 10% and so on up to 100% of load."),
    curve_measured_pct=described(
        nullable(list_of(INTEGER)), "The lowest and highest load that the curve was measured at."
    ),
    curve_rest_from=described(
        nullable(STRINGS),
        "Where the rest of the curve comes from: same_model, similar_hosts or typical_server.",
    ),
    curve_peers=described(INTEGER_OR_NULL, "The number of hosts that the curve borrows from."),
    last_action=nullable(ACTION),
)
MAINTENANCE = record(
    "Maintenance",
    on=BOOLEAN,
    reason=STRING,
    since=TIME,
    not_awake=described(map_of(STRING), "The phase of each host that is not awake."),
    cannot_wake=described(map_of(STRING), "The cause, for each of those that needs the operator's help."),
    controller=CONTROLLER,
)
REMOVAL = record(
    "Removal",
    begun=BOOLEAN,
    done=BOOLEAN,
    left=record(
        jobs=INTEGER,
        trusts=INTEGER,
        pools=INTEGER,
        shelved_members=INTEGER,
        moves=INTEGER,
        hosts_not_awake=INTEGER,
    ),
    controller=CONTROLLER,
)
DRAIN = record(
    "Drain",
    host=STRING,
    relief=described(BOOLEAN, "Whether the moves only relieve an overload, and do not empty the host."),
    rebalance=described(BOOLEAN, "Whether they only put busy servers where their watts are cheaper."),
    saving_w=NUMBER,
    gain_kwh=NUMBER,
    moves=list_of(record(server=STRING, target=STRING, cold=BOOLEAN)),
)
PLAN = record(
    "Plan", time=TIME, mode=STRING, suspended=STRINGS, saving_w=NUMBER, moves=INTEGER, drains=list_of(DRAIN)
)

CANDIDATE = record(
    "Candidate",
    host=STRING,
    rank=INTEGER,
    score=NUMBER_OR_NULL,
    load_pct=NUMBER_OR_NULL,
    power_w=NUMBER_OR_NULL,
    added_w=NUMBER_OR_NULL,
    idle_w=NUMBER_OR_NULL,
    empty=BOOLEAN,
    stay_h=NUMBER_OR_NULL,
    avoided=STRING,
)
DECISION = record(
    "Decision",
    id=STRING,
    time=TIME,
    server=STRING,
    host=described(STRING_OR_NULL, "The first host in Nova's sum of all weighers, if that is known."),
    preferred=described(STRING_OR_NULL, "The first host in the order of nova-green's weigher."),
    mode=STRING,
    scheduler=STRING,
    policy=STRING,
    vcpus=NUMBER,
    ram_gb=NUMBER,
    hosts=described(INTEGER, "The number of hosts that were weighed."),
    candidates=list_of(CANDIDATE),
    over_limit=described(STRINGS, "Some of the hosts that the filter found too busy."),
)
WORKER = record(
    "Worker",
    scheduler=STRING,
    pid=INTEGER,
    time=TIME,
    started=TIME,
    nova_version=INTEGER_OR_NULL,
    settings=described(OBJECT, "The options of nova-scheduler that affect the weigher."),
    policy=STRING_OR_NULL,
    policy_problem=STRING,
    dropped=described(
        INTEGER, "The number of decisions that were not recorded, because its buffer was full."
    ),
    holds=described(BOOLEAN, "Whether it holds requests while hosts wake."),
)

_AMOUNTS = record(
    "Usage",
    energy_kwh=described(NUMBER, "The energy, metered or estimated. It does not include the PUE."),
    co2_kg=NUMBER,
    rated_kwh=described(NUMBER, "The part of the energy whose carbon intensity is known."),
    partial_kwh=described(NUMBER, "The part of the energy from meters that cover only a part of the host."),
    metered_kwh=described(NUMBER, "The part of the energy that was metered. The rest is estimated."),
    shared_kwh=described(NUMBER, "The part of the energy that is a share of empty and sleeping hosts."),
    cost=described(NUMBER_OR_NULL, "In the reply's `currency`. It is null if no price is known."),
    priced_kwh=described(NUMBER, "The part of the energy whose price is known."),
)
# Which of these a row has depends on `by` and `period`.
USAGE = _AMOUNTS | {
    "properties": dict.fromkeys(("project_id", "server", "host"), STRING)
    | {
        "project_name": described(STRING_OR_NULL, "The last name that keystone gave for the project."),
        "period": described(STRING, "The row's month or day, such as 2026-03 or 2026-03-01."),
    }
    | _AMOUNTS["properties"]
}

SIGNAL = record(
    "Signal", value=NUMBER_OR_NULL, unit=STRING, age_s=NUMBER_OR_NULL, stale=BOOLEAN, problem=STRING_OR_NULL
)
COOLING = record(
    "Cooling",
    mode=STRING,
    setting=STRING_OR_NULL,
    confirmed=STRING_OR_NULL,
    problem=STRING_OR_NULL,
    safe=STRING,
    limit_c=NUMBER,
    error_c=NUMBER_OR_NULL,
    redline_c=NUMBER,
)
SITE = record(
    "Site",
    site=STRING,
    time=TIME,
    current=described(BOOLEAN, "Whether the last check is recent. If it is not, the other fields are old."),
    zone=STRING_OR_NULL,
    objective=STRING,
    policy=STRING,
    state=STRING,
    why=STRING,
    doubts=described(STRINGS, "Every reason for the safe setting in this slot."),
    signals=map_of(SIGNAL),
    forecasts=described(
        map_of(record(until=TIME, problem=STRING_OR_NULL)),
        "How far each forecast reaches. Where `until` is null, the usual day stands in for it.",
    ),
    cloud=nullable(record(busy=NUMBER, awake=NUMBER, it_w=NUMBER)),
    targets=nullable(record(by=STRING, capacity=NUMBER, release=NUMBER, thermal_shutdown=BOOLEAN)),
    cooling=nullable(COOLING),
)

JOB_STATE = STRING | {"enum": [state.value for state in JobState]}
DISPATCHING = described(
    BOOLEAN, "False while no job can start: in maintenance, or with no acting controller."
)
JOB = record(
    "Job",
    id=STRING,
    name=STRING,
    state=JOB_STATE,
    reason=STRING,
    project_id=STRING,
    workflow=STRING_OR_NULL,
    after=STRINGS,
    flavor=STRING,
    sites=STRINGS,
    zone=STRING_OR_NULL,
    server_id=STRING_OR_NULL,
    exit_status=INTEGER_OR_NULL,
    failures=INTEGER,
    retries=INTEGER,
    on_end=STRING,
    duration_s=NUMBER_OR_NULL,
    submitted=TIME,
    deadline=TIME,
    expected_start=described(TIME, "An estimate, while the job waits."),
    expected_because=STRING_OR_NULL,
    started=TIME,
    ended=TIME,
)
WORKFLOW = record(
    "Workflow",
    id=STRING,
    name=STRING,
    state=JOB_STATE,
    project_id=STRING,
    tasks=INTEGER,
    progress=described(map_of(INTEGER), "The number of tasks in each state."),
    submitted=TIME,
    ended=TIME,
)

ARBITRATING = described(BOOLEAN, "Whether a controller is acting, and so can resize pools.")
POOL = record(
    "Pool",
    id=STRING,
    project_id=STRING,
    name=STRING,
    minimum=INTEGER,
    maximum=INTEGER_OR_NULL,
    startup_s=NUMBER,
    expiry_s=NUMBER,
    utility=nullable(OBJECT),
    method=STRING,
    service_rate_per_s=NUMBER_OR_NULL,
    max_demand_per_s=NUMBER_OR_NULL,
    switch_cost=NUMBER,
    sources=described(map_of(OBJECT), "Without green:pools:value, only the driver of each is shown."),
    created=TIME,
    serving=INTEGER,
    target=INTEGER_OR_NULL,
    mode=STRING_OR_NULL,
    reason=STRING_OR_NULL,
    demand_per_s=NUMBER_OR_NULL,
    response_ms=NUMBER_OR_NULL,
    values=described(nullable(list_of(NUMBER)), "The value of each number of servers, from 0 up."),
    members=list_of(record(id=STRING, state=STRING, problem=STRING)),
)
