"""Work that each cycle starts on a thread of its own, and that may need hosts to be woken."""

import abc
from collections.abc import Sequence
from typing import Any

from nova_green.controller.layout import Layout
from nova_green.controller.standing import Standing
from nova_green.core.spares import Demand


class Round(abc.ABC):
    """Lives as long as one spell of leadership."""

    name: str  # among the steps, where no host can have it
    _wishes: tuple[Any, Sequence[Demand]] = None, ()

    @abc.abstractmethod
    def run(self, layout: Layout, standing: Standing, spares: Sequence[Demand], wake_s: float) -> None: ...

    def wishes(self, layout: Layout) -> Sequence[Demand]:
        """The room that the last round found wanting."""
        made_for, wishes = self._wishes
        return wishes if made_for == (layout.names, layout.capacity.resources) else ()

    def _wish(self, layout: Layout, wishes: Sequence[Demand]) -> None:
        self._wishes = (layout.names, layout.capacity.resources), wishes
