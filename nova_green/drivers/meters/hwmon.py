"""The ACPI power meter (kernel module acpi_power_meter), which reports the whole server."""

from nova_green.drivers.meters import Meter, MeterError, MeterSetup, plausible_w
from nova_green.drivers.meters.native import off_hub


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

    def read_w(self) -> float:
        # The firmware asks the BMC, which can take seconds.
        return plausible_w(int(off_hub(self._path.read_text)) / 1e6)
