"""Work that each cycle starts on a thread of its own, and that may need hosts to be woken."""

import abc
from collections.abc import Sequence
from typing import Any

from nova_green.controller.state.host_arrays import HostArrays
from nova_green.controller.state.host_status import HostStatus
from nova_green.core.sleep.headroom import Demand


class BackgroundTask(abc.ABC):
    """Lives as long as one spell of leadership."""

    name: str  # among the steps, where no host can have it
    _wishes: tuple[Any, Sequence[Demand]] = None, ()

    @abc.abstractmethod
    def run(
        self, arrays: HostArrays, statuses: HostStatus, spares: Sequence[Demand], wake_s: float
    ) -> None: ...

    def wishes(self, arrays: HostArrays) -> Sequence[Demand]:
        """The room that the last round found wanting."""
        made_for, wishes = self._wishes
        return wishes if made_for == (arrays.names, arrays.capacity.resources) else ()

    def _wish(self, arrays: HostArrays, wishes: Sequence[Demand]) -> None:
        self._wishes = (arrays.names, arrays.capacity.resources), wishes
