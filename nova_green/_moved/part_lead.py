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
