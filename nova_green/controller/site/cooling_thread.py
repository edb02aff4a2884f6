"""The thread that talks to the cooling device, and the only one.

The watchdog is fed once for each order, never on a timer of its own, so a controller that is stuck anywhere
loses the device as surely as one that is killed.
"""

import logging
import threading

from nova_green.controller.site.config import CoolingConfig
from nova_green.controller.site.control import LOCAL, setting_name
from nova_green.core.site.thermal import AC
from nova_green.drivers.cooling import CoolingError

LOG = logging.getLogger(__name__)

STOP_WAIT_S = 30.0


class CoolingThread:
    def __init__(self, config: CoolingConfig) -> None:
        self._config = config
        self.confirmed: float | None = None  # by the device, to the latest order
        self.problem = ""
        self.lapsed = False  # it let go for want of an order; whoever gives orders takes note, and clears it
        self._changed = threading.Condition()
        self._order: float | None = None
        self._letting_go = self._stopping = False
        self._engaged = False  # the device may be on a setting of ours
        self._thread = threading.Thread(target=self._run, name="cooling", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def order(self, setting: float) -> None:
        with self._changed:
            self._order, self._letting_go = setting, False
            self._changed.notify()

    def let_go(self) -> None:
        """Leave the safe setting and fall silent, since another controller may lead by now."""
        with self._changed:
            self._order, self._letting_go = None, True
            self._changed.notify()

    def stop(self) -> bool:
        """Let go for good. Returns whether the device was on a setting of ours."""
        with self._changed:
            engaged, self._stopping = self._engaged, True
            self._changed.notify()
        self._thread.join(STOP_WAIT_S)
        return engaged

    def _run(self) -> None:
        def has_news() -> bool:
            return self._order is not None or self._letting_go or self._stopping

        stopping = False
        while not stopping:
            with self._changed:
                if not self._changed.wait_for(has_news, self._config.watchdog_s / 2) and self._engaged:
                    self.lapsed = True
                order, stopping = self._order, self._stopping
                self._order, self._letting_go = None, False
            if order is not None and not stopping:
                # A device that has been handed back is left alone.
                if not order == self.confirmed == LOCAL:
                    self._engaged = True
                    self._send(order)
                    self._engaged = self.confirmed != LOCAL
            elif self._engaged:
                safe = LOCAL if self._config.safe == "local" else AC
                LOG.warning("Letting go of the cooling, on its safe setting: %s", setting_name(safe))
                self._send(safe)
                self._engaged, self.confirmed = False, None

    def _send(self, setting: float) -> None:
        driver, problem = self._config.driver, ""
        try:
            driver.hand_back() if setting == LOCAL else driver.apply(setting)
        except CoolingError as error:
            problem = str(error)
        except Exception as error:  # its text might hold a secret
            problem = f"the driver failed ({type(error).__name__})"
        if problem != self.problem:
            LOG.warning("The cooling device: %s", problem or "it answers again")
        self.confirmed, self.problem = None if problem else setting, problem
