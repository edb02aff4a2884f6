"""The only thread that talks to the cooling device.

The device's watchdog gets one heartbeat for each request, and never one from a timer. So if the controller is
stuck anywhere, the device returns to its own thermostat, just as if the controller had been killed.
"""

import logging
import threading

from nova_green.controller.site.config import CoolingConfig
from nova_green.controller.site.control import LOCAL, safe_setting, setting_name
from nova_green.drivers.cooling import CoolingError

LOG = logging.getLogger(__name__)

STOP_WAIT_S = 30.0


class CoolingThread:
    def __init__(self, config: CoolingConfig) -> None:
        self._config = config
        self.confirmed: float | None = None  # the latest setting, if the device has confirmed it
        self.problem = ""  # why the device did not confirm it
        # No request came in time, so the device was left on its safe setting. The caller clears this flag.
        self.timed_out = False
        self._changed = threading.Condition()
        self._requested: float | None = None
        self._leaving = self._stopping = False
        self._in_control = False  # the device may be on a setting of ours
        self._thread = threading.Thread(target=self._run, name="cooling", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def request(self, setting: float) -> None:
        """Send a setting and a heartbeat. It does not wait for the device."""
        with self._changed:
            self._requested, self._leaving = setting, False
            self._changed.notify()

    def leave_safe(self) -> None:
        """Send the safe setting once and then nothing more, because another controller may lead by now."""
        with self._changed:
            self._requested, self._leaving = None, True
            self._changed.notify()

    def stop(self) -> bool:
        """Leave the device on its safe setting and end. Returns whether it was on a setting of ours."""
        with self._changed:
            was_in_control, self._stopping = self._in_control, True
            self._changed.notify()
        self._thread.join(STOP_WAIT_S)
        return was_in_control

    def _run(self) -> None:
        stopping = False
        while not stopping:
            setting, stopping = self._wait_for_request()
            if setting is not None and not stopping:
                self._apply(setting)
            elif self._in_control:
                self._apply_safe_setting()

    def _wait_for_request(self) -> tuple[float | None, bool]:
        """The requested setting, which is None after `leave_safe` or a timeout, and whether to stop."""

        def has_work() -> bool:
            return self._requested is not None or self._leaving or self._stopping

        with self._changed:
            in_time = self._changed.wait_for(has_work, self._config.watchdog_s / 2)
            if not in_time and self._in_control:
                self.timed_out = True
            setting = self._requested
            self._requested, self._leaving = None, False
            return setting, self._stopping

    def _apply(self, setting: float) -> None:
        already_handed_back = setting == LOCAL and self.confirmed == LOCAL
        if already_handed_back:
            return
        # Set first, because a call that fails may still have changed the device.
        self._in_control = True
        self._send(setting)
        self._in_control = self.confirmed != LOCAL

    def _apply_safe_setting(self) -> None:
        safe = safe_setting(self._config)
        LOG.warning("Control of the cooling ends. The device gets its safe setting: %s", setting_name(safe))
        self._send(safe)
        self._in_control, self.confirmed = False, None

    def _send(self, setting: float) -> None:
        problem = ""
        try:
            if setting == LOCAL:
                self._config.driver.hand_back()
            else:
                self._config.driver.apply(setting)
        except CoolingError as error:
            problem = str(error)
        except Exception as error:  # its text might hold a secret
            problem = f"the driver failed ({type(error).__name__})"
        if problem != self.problem:
            LOG.warning("The cooling device: %s", problem or "it answers again")
        self.confirmed = None if problem else setting
        self.problem = problem
