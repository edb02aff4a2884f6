"""The toy cloud with hosts asleep, and a scheduler that asks the leader for them."""

from nova_green.controller.rpc.holds import HoldEndpoint
from nova_green.core.records import DISABLED_REASON, HostRecord, HostReport, Phase, Worker
from nova_green.db import decisions, host_reports, hosts
from tests.support.toy_cloud import SIZE, TICK_S, ToyCloud


class HoldingCloud(ToyCloud):
    """Every host but h0 has proved that it wakes, and sleeps. No cycle has run yet."""

    def __init__(self, count=4, **settings):
        super().__init__(
            count, **{"min_off_s": 86_400, "min_on_s": 86_400, "evacuation_reserve": False} | settings
        )
        for name, machine in self.machines.items():
            record = HostRecord(name, wake_s=120.0, since_s=self.now_s)
            if name != "h0":
                machine.on, machine.heartbeat_s, machine.prepared = False, 0, True
                machine.disabled_reason, machine.trait = DISABLED_REASON, True
                record = HostRecord(name, phase=Phase.ASLEEP, wake_s=120.0, since_s=self.now_s, prepared=True)
            hosts.save_record(self.database, record, leader=None)
            host_reports.REPORTS.save(self.database, {name: HostReport(self.now_s, "cell", machine.uuid)})

    @property
    def leader(self):
        return HoldEndpoint(self.cycle.urgent_path.held_requests)

    def hold(self, name, vcpus=16, count=1, project="p", among=None, **fields):
        candidates = [
            [m.name, (SIZE["VCPU"] - sum(m.servers)) // vcpus, 99, True, self._looks_up(m)]
            for m in self.machines.values()
            if m.disabled_reason == DISABLED_REASON and m.name in (among or self.machines)
        ]
        request = {"id": name, "project_id": project, "servers": [f"server-{name}"], "count": count}
        request |= {"flavor": "big", "operation": "boot", "waited_s": 0, "can_wait": True}
        return self.leader.hold_request({}, request=request | {"candidates": candidates} | fields)

    def wait_for_go(self, name, seconds=600, **request):
        """With the urgent path alone: no cycle runs."""
        for _ in range(int(seconds // TICK_S)):
            if (reply := self.hold(name, **request))["status"] != "wait":
                return reply
            self.cycle.urgent_path.tick()
            self._tick()
        return reply

    def run_urgent_path(self, ticks):
        for _ in range(ticks):
            self.cycle.urgent_path.tick()
            self._tick()

    def report_schedulers(self, **holds):
        """Nova shows each as up. None is for one that never reports."""
        self.schedulers = frozenset(holds)
        for name, flag in holds.items():
            if flag is not None:
                decisions.save(self.database, Worker(name, 1, 1.0, self.now_s, holds=flag), [])

    def requests(self):
        self.cycle.store.save_notes()
        return [(action.action, action.reason) for action in self.actions() if action.host is None]
