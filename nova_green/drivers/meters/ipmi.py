"""The host's own BMC, through ipmitool: DCMI, or else watts sensors."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Sequence

from nova_green.drivers.meters import Meter, MeterError, MeterSetup, plausible_w

DCMI_WATTS = re.compile(r"Instantaneous power reading:\s*(\d+) Watts")
DCMI_DEACTIVATED = re.compile(r"Power reading state is:\s*deactivated")
SENSOR_WATTS = re.compile(r"\|\s*(-?\d+(?:\.\d+)?) Watts\b")

# Whole sensor names, in lower case and without separators. A name that is not recognised is never guessed
# at, because a CPU's or a fan's watts would pass for a very efficient server.
_POWER = "(power|pwr)"
_SUPPLY = r"(psu?|powersupply)\d+"
SERVER = re.compile(
    rf"(sys|system|total|node|platform|chassis|server|avg)?(input)?{_POWER}(in|consumption|meter|usage)?"
    "|systemlevel"
)
SUPPLY_INPUT = re.compile(rf"{_SUPPLY}(pin|{_POWER}?in(put)?{_POWER}?)")
SUPPLY = re.compile(rf"{_SUPPLY}{_POWER}?")

Sensors = list[tuple[str, float]]  # not a dict: names can repeat


def parse_dcmi(text: str, trust_deactivated: bool = False) -> float:
    """Watts from `dcmi power reading`. Its timestamp is ignored, since BMC clocks often say 1970."""
    match = DCMI_WATTS.search(text)
    if not match:
        raise MeterError("no DCMI power reading")
    power_w = plausible_w(float(match[1]))
    if DCMI_DEACTIVATED.search(text) and not trust_deactivated:
        raise MeterError("the DCMI reading is marked deactivated: if it is right, set ipmi_trust_deactivated")
    return power_w


def parse_sensors(text: str) -> Sensors:
    """The sensors that show watts, in any of the `sdr` listings."""
    return [
        (line.partition("|")[0].strip(), float(match[1]))
        for line in text.splitlines()
        if (match := SENSOR_WATTS.search(line))
    ]


def choose_sensors(sensors: Sensors, names: Sequence[str] = ()) -> Sensors:
    """The sensors that add up to the server's power: the named ones, or else the best known kind."""
    if names:
        present = {_plain(name) for name, _ in sensors}
        if missing := [name for name in names if _plain(name) not in present]:
            raise MeterError(f"no watts from the sensor {missing[0]!r}")
        return [sensor for sensor in sensors if _plain(sensor[0]) in map(_plain, names)]
    for kind in (SERVER, SUPPLY_INPUT, SUPPLY):
        chosen = [sensor for sensor in sensors if kind.fullmatch(_plain(sensor[0]))]
        if kind is SERVER:
            # An average does not say how long it is, so it comes last.
            chosen.sort(key=lambda sensor: _plain(sensor[0]).startswith("avg"))
            chosen = [sensor for sensor in chosen if sensor[1] > 0][:1]
        if any(power_w > 0 for _, power_w in chosen):
            return chosen
    if live := [name for name, power_w in sensors if power_w > 0]:
        raise MeterError(f"set ipmi_sensors to those that cover the server, among: {', '.join(live)}")
    raise MeterError("no sensor shows watts")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


class IpmiMeter(Meter):
    lag_s = 2.0

    def __init__(self, setup: MeterSetup) -> None:
        self._setup = setup
        self._command = shlex.split(setup.ipmi_command)
        if not self._command:
            raise MeterError("ipmi_command is empty")
        self._seen: set[str] = set()
        self._dcmi = not setup.ipmi_sensors
        try:
            self.read_w()
        except MeterError as dcmi_error:
            if not self._dcmi:
                raise
            self._dcmi = False
            try:
                self.read_w()
            except MeterError as error:
                raise MeterError(", and ".join(dict.fromkeys(map(str, (dcmi_error, error))))) from error

    def read_w(self) -> float:
        if self._dcmi:
            return parse_dcmi(self._run("dcmi", "power", "reading"), self._setup.ipmi_trust_deactivated)
        chosen = choose_sensors(parse_sensors(self._run("sdr", "elist", "full")), self._setup.ipmi_sensors)
        names = {name for name, _ in chosen}
        # One of two supplies missing a reading must not look like half the power.
        if silent := self._seen - names:
            raise MeterError(f"no watts from the sensor {min(silent)!r}")
        self._seen = names
        return plausible_w(sum(power_w for _, power_w in chosen))

    def _run(self, *arguments: str) -> str:
        # No message quotes the command, which may hold a password. eventlet makes subprocess cooperative.
        with subprocess.Popen(
            [*self._command, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "LC_ALL": "C"},
            start_new_session=True,
        ) as process:
            try:
                out, err = process.communicate(timeout=self._setup.ipmi_timeout_s)
            except Exception:  # eventlet's copy of subprocess raises a TimeoutExpired of its own
                _stop(process)
                raise MeterError(f"ipmitool took over {self._setup.ipmi_timeout_s:g} s") from None
        # ipmitool also fails when a single unrelated sensor does, so any output is worth parsing.
        if process.returncode and not out.strip():
            cause = err.decode(errors="replace").strip().rpartition("\n")[2].strip()
            raise MeterError(cause or f"ipmitool ended with status {process.returncode}")
        return out.decode(errors="replace")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """SIGTERM comes first because sudo passes it on. What survives is waited for, so that none pile up."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(Exception):
            os.killpg(process.pid, number)
            process.wait(1)
