"""The ACPI power meter (kernel module acpi_power_meter), which reports the whole server."""

from nova_green.drivers.meters import Meter, MeterError, MeterSetup, plausible_w
from nova_green.drivers.meters.native import off_hub

# A longer average blurs most changes of load, so another meter is better. Some firmware has 300 s.
MAX_WINDOW_S = 30.0
UNKNOWN_MS = 0xFFFFFFFF


class HwmonMeter(Meter):
    lag_s = 2.0

    def __init__(self, setup: MeterSetup) -> None:
        # The driver keeps its files on the ACPI device or, in newer kernels, on the hwmon device. GPUs and
        # power supplies have a `power1_average` too, hence the name.
        found = {
            (folder / "power1_average").resolve()
            for hwmon in (setup.sysfs / "class/hwmon").glob("hwmon*")
            for folder in (hwmon, hwmon / "device")
            if (folder / "power1_average").exists()
            and any(
                name.exists() and name.read_text().strip() == "power_meter"
                for name in (hwmon / "name", folder / "name")
            )
        }
        if not found:
            raise MeterError("no ACPI power meter")
        if len(found) > 1:
            # As on NVIDIA Grace, where they cover overlapping parts of each socket.
            raise MeterError(
                f"{len(found)} ACPI power meters were found, and it is not known which covers the server"
            )
        (self._path,) = found
        self.read_w()
        self.window_s = self._read_window_s()
        if self.window_s > MAX_WINDOW_S and setup.meter_window_s is None:
            raise MeterError(
                f"the ACPI power meter averages over {self.window_s:g} s: lower its power1_average_interval, "
                f"or set meter_window_s = {self.window_s:g} to use it as it is"
            )

    def _read_window_s(self) -> float:
        try:
            window_ms = int(off_hub(self._path.with_name("power1_average_interval").read_text))
        except (OSError, ValueError):
            return 0.0
        return window_ms / 1000 if 0 < window_ms < UNKNOWN_MS else 0.0

    def read_w(self) -> float:
        # The firmware asks the BMC, which can take seconds.
        return plausible_w(int(off_hub(self._path.read_text)) / 1e6)
