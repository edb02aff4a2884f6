"""The toy cloud with what Nova's libvirt driver adds, and with the heartbeats that Nova's API shows.

As in `LibvirtDriver._set_host_enabled`, losing libvirtd disables a service only if it is enabled, and
connecting enables it only if it has Nova's own reason. Each happens once, at the event.
"""

from dataclasses import replace

from nova_green.core.records import HostReport
from nova_green.db import host_reports
from tests.support.toy_cloud import DOWN_AFTER_S, ToyCloud

AUTO = "AUTO: Connection to libvirt lost: 1"


class LibvirtCloud(ToyCloud):
    def __init__(self, count=5, down_after_s=DOWN_AFTER_S, **settings):
        self.libvirt_stops_first, self.libvirt_late_s = False, 0
        self.broken = set()  # the hosts whose libvirtd does not answer
        self._down_after_s, self._connected, self._changed_s = down_after_s, {}, {}
        super().__init__(count, **settings)

    def set_disabled(self, machine, reason):
        self._changed_s[machine.name] = self.now_s
        super().set_disabled(machine, reason)

    def _libvirt_answers(self, machine):
        return machine.name not in self.broken and self.now_s >= machine.up_at_s + self.libvirt_late_s

    def _looks_up(self, machine):
        return self.now_s - machine.heartbeat_s <= self._down_after_s

    def _service(self, machine):
        updated_s = max(machine.heartbeat_s, self._changed_s.get(machine.name, 0))
        return replace(super()._service(machine), heartbeat=str(updated_s))

    def _tick(self):
        stopping = {name for name, machine in self.machines.items() if machine.off_at_s is not None}
        super()._tick()
        reports = {}
        for name, machine in self.machines.items():
            if self._runs(machine):
                connected = self._libvirt_answers(machine)
            elif name in stopping and self.libvirt_stops_first and machine.on:
                connected = False
            else:
                self._connected[name] = None
                continue
            if connected != self._connected.get(name, True):
                self._connection_event(machine, connected)
            self._connected[name] = connected
            if not connected:
                reports[name] = HostReport(self.now_s, "cell", machine.uuid, hypervisor_away=True)
        if reports and not (self.database_down or self.broker_down):
            host_reports.REPORTS.save(self.database, reports)

    def _connection_event(self, machine, connected):
        if machine.disabled_reason == (AUTO if connected else None):
            self.set_disabled(machine, None if connected else AUTO)
