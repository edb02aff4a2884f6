_C = "nova_green.controller."
_STORE = {"journal": "store"}
_VIEWS = {"layout": "arrays", "standing": "statuses"}
MEMBERS = {
    _C + "consolidation.task:ConsolidationTask": _STORE | _VIEWS,
    _C + "consolidation.live_migration:MigrationTracker": _STORE,
    _C + "consolidation.server_arrays:ServerArrays": {"layout": "arrays"},
    _C + "cycle:Cycle": _STORE,
    _C + "jobs.backlog:Backlog": _VIEWS,
    _C + "jobs.task:JobTask": _STORE | _VIEWS,
    _C + "jobs.routing:Router": _VIEWS,
    _C + "jobs.runner:Runner": _STORE,
    _C + "sleep.state_machine:SleepStateMachine": _STORE,
    _C + "pools.task:PoolTask": _STORE | _VIEWS,
    _C + "pools.members:MemberManager": _STORE,
    _C + "pools.capacity:PoolCapacity": _VIEWS,
    _C + "tasks.base:BackgroundTask": _VIEWS,
    _C + "site.load:site_loads": _STORE | _VIEWS,
    _C + "state.host_status:HostStatus": _STORE,
}

_HEADROOM = {"spares": "headroom"}
for _name, _renames in {
    _C + "consolidation.task:ConsolidationTask": {"anchors": "unmovable_servers"},
    _C + "consolidation.server_arrays:ServerArrays": {
        "setbacks": "failed_moves",
        "stuck": "unmovable",
        "why_stuck": "why_unmovable",
    },
    _C + "cycle:Cycle": {"steps": "threads", "rounds": "tasks"},
    _C + "tasks.base:BackgroundTask": _HEADROOM | {"wishes": "unmet_demands", "_wish": "_ask_for"},
    _C + "tasks.threads:TaskThreads": {"host": "name"},
    _C + "state.store:LeaderStore": {"recent": "recent_actions"},
    _C + "state.host_status:HostStatus": {
        "directives": "site_targets",
        "directive": "targets_for",
        "obstacles": "sleep_blockers",
        "lasting_obstacles": "lasting_sleep_blockers",
        "suspended": "suspend_reasons",
    },
    _C + "state.site_link:SiteLink": {
        "cloud": "load",
        "observed": "set_load",
        "direct": "set_targets",
        "directive": "targets",
        "census": "load",
        "doubt": "problem",
    },
    "nova_green.core.sleep.planner:Situation": {"floors": "minimums"},
    "nova_green.core.migration.planner:plan_moves": {"site": "hosts"},
}.items():
    MEMBERS[_name] = MEMBERS.get(_name, {}) | _renames
OBJECTS = {
    _C + "cycle:MAX_HAND_BACKS_PER_CYCLE": _C + "sleep.task:MAX_HAND_BACKS_PER_CYCLE",
    _C + "cycle:TRIAL_SHARE": _C + "sleep.task:TRIAL_SHARE",
    _C + "cycle:IN_PROGRESS": _C + "sleep.task:IN_PROGRESS",
    _C + "cycle:CONSOLIDATION": _C + "consolidation.task:THREAD_NAME",
}
MEMBERS[_C + "state.host_status:HostStatus.hosts_of"] = {"directive": "targets"}
