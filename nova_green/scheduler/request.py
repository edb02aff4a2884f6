"""One call to the scheduler, and what Nova's databases say about its servers."""

import enum
from dataclasses import dataclass
from typing import Any

from nova import context as nova_context
from nova import exception, objects
from nova.compute import task_states


class Operation(enum.StrEnum):
    BOOT = "boot"
    EVACUATION = "evacuation"
    UNSHELVE = "unshelve"
    RESIZE = "resize"
    COLD_MIGRATION = "cold migration"
    LIVE_MIGRATION = "live migration"


_BY_TASK_STATE = {
    task_states.REBUILDING: Operation.EVACUATION,
    task_states.UNSHELVING: Operation.UNSHELVE,
    task_states.RESIZE_PREP: Operation.RESIZE,
    task_states.MIGRATING: Operation.LIVE_MIGRATION,
}


@dataclass(frozen=True)
class Request:
    manager: Any  # of the service
    context: Any
    spec: Any  # as it arrived. Nova changes a spec as it schedules, so each pass takes a clone
    servers: list[str]
    alternates: bool

    def operation(self) -> Operation:
        """The spec does not say, but the server's task state does."""
        mappings = self._mappings()
        instance = self._instance(mappings[0]) if mappings and mappings[0].cell_mapping else None
        if instance is None:
            return Operation.BOOT
        operation = _BY_TASK_STATE.get(instance.task_state, Operation.BOOT)
        if operation == Operation.RESIZE and instance.instance_type_id == self.spec.flavor.id:
            return Operation.COLD_MIGRATION
        return operation

    def is_deleted(self) -> bool:
        """Whether all its servers are. One that is only soft-deleted is not, since it may be restored."""
        return all(
            mapping.queued_for_delete and not (mapping.cell_mapping and self._instance(mapping))
            for mapping in self._mappings()
        )

    def release_deleted(self) -> None:
        """During a resize, the migration holds the server's allocation on its old host.

        When the resize fails, Nova hands that back even to a deleted server, where it stays for ever.
        """
        admin = self.context.elevated(read_deleted="yes")
        for mapping in self._mappings():
            if mapping.cell_mapping:
                filters = {"instance_uuid": mapping.instance_uuid, "status": "pre-migrating"}
                with nova_context.target_cell(admin, mapping.cell_mapping) as in_cell:
                    migrations = objects.MigrationList.get_by_filters(in_cell, filters)
                for migration in migrations:
                    self.manager.placement_client.delete_allocation_for_instance(
                        admin, migration.uuid, consumer_type="migration", force=True
                    )

    def _mappings(self) -> Any:
        return objects.InstanceMappingList.get_by_instance_uuids(self.context.elevated(), self.servers)

    def _instance(self, mapping: Any) -> Any:
        with nova_context.target_cell(self.context.elevated(), mapping.cell_mapping) as in_cell:
            try:
                return objects.Instance.get_by_uuid(in_cell, mapping.instance_uuid, expected_attrs=[])
            except exception.InstanceNotFound:
                return None
