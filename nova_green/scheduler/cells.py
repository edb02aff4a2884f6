"""Which cell each host is in. Nova's API does not show that, but a scheduler can read it."""

from collections import defaultdict

from nova import context, objects


def hosts_by_cell() -> dict[str, list[str]]:
    """It asks Nova's API database, so no request may wait for it."""
    cells = defaultdict(list)
    for mapping in objects.HostMappingList.get_all(context.get_admin_context()):
        cells[mapping.cell_mapping.uuid].append(mapping.host)
    return dict(cells)
