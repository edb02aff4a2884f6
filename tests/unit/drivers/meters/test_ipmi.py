import os
import shutil
import socket
import subprocess

import pytest

from nova_green.drivers.meters import MeterError, MeterSetup
from nova_green.drivers.meters.ipmi import IpmiMeter
from tests.support.data import public_file
from tests.support.waiting import eventually


@pytest.fixture
def bmc(tmp_path):
    """Opens the meter on a script that prints the file `dcmi` or `sdr`, and fails if there is none."""
    script = tmp_path / "fake ipmitool"
    script.write_text(f'[ "$LC_ALL" = C ] && cat "{tmp_path}/$1"')

    def open_with(command, text, **options):
        (tmp_path / command).write_text(text)
        return IpmiMeter(MeterSetup(None, ipmi_command=f"sh '{script}'", **options))

    return open_with


def capture(name):
    return name.partition("_")[0], public_file(f"bmc/ipmitool/{name}.txt").read_text()


def listing(**watts):
    return "".join(
        f"{name:16} | 01h | ok  | 10.1 | {'No Reading' if value is None else f'{value} Watts'}\n"
        for name, value in watts.items()
    )


@pytest.mark.parametrize(
    ("name", "power_w"),
    [
        ("dcmi_activated_2017", 215),
        ("dcmi_activated_joined_line", 186),
        ("sdr_type_current_dell", 98),
        ("sdr_elist_psu_only_ibm", 292),
        ("sdr_elist_full_hp_proliant", 100),
    ],
)
def test_real_captures(bmc, name, power_w):
    assert bmc(*capture(name)).read_w() == power_w


@pytest.mark.parametrize(
    ("name", "cause"),
    [("dcmi_openbmc_deactivated_zero", "0 W is not plausible"), ("sdr_list_three_column_head", "no sensor")],
)
def test_real_captures_without_watts(bmc, name, cause):
    with pytest.raises(MeterError, match=cause):
        bmc(*capture(name), ipmi_trust_deactivated=True)


def test_the_operator_can_override_the_deactivated_flag(bmc):
    with pytest.raises(MeterError, match="set ipmi_trust_deactivated"):
        bmc(*capture("dcmi_openbmc_deactivated_valid"))
    assert bmc(*capture("dcmi_openbmc_deactivated_valid"), ipmi_trust_deactivated=True).read_w() == 319


@pytest.mark.parametrize(
    ("text", "power_w"),
    [
        (listing(CPU_Power=60, Total_Power=210, PSU1_PIN=110, PSU2_PIN=105), 210),
        (listing(Avg_Power=180, Sys_Power=210), 210),
        (listing(Sys_Power=0, PSU1_PIN=110, PSU1_POUT=99, PSU2_PIN=0), 110),
        (listing(PS1_Input_Power=80, PS1_Output_Power=70, PS2_Input_Power=82.5), 162.5),
        ("Pwr Consumption  | 154 Watts         | ok\n", 154),
    ],
)
def test_sensors_are_never_counted_twice(bmc, text, power_w):
    assert bmc("sdr", text).read_w() == power_w


def test_unknown_sensors_must_be_named(bmc):
    text = listing(CPU_Power=60, Feed_A=100, Feed_B=120)
    with pytest.raises(MeterError, match=r"set ipmi_sensors.*CPU_Power, Feed_A"):
        bmc("sdr", text)
    with pytest.raises(MeterError, match="Feed C"):
        bmc("sdr", text, ipmi_sensors=["Feed A", "Feed C"])
    assert bmc("sdr", text, ipmi_sensors=["feed a", "Feed_B"]).read_w() == 220


def test_a_silent_supply_does_not_halve_the_power(bmc, tmp_path):
    meter = bmc("sdr", listing(PSU1_PIN=110, PSU2_PIN=105))
    (tmp_path / "sdr").write_text(listing(PSU1_PIN=110, PSU2_PIN=None))
    with pytest.raises(MeterError, match="PSU2_PIN"):
        meter.read_w()


def test_a_hung_ipmitool_is_ended_and_its_password_not_shown(tmp_path):
    command = f"""sh -c 'trap "" TERM; echo $$ >{tmp_path}/pid; exec sleep 60' -P hunter2"""
    with pytest.raises(MeterError) as raised:
        IpmiMeter(MeterSetup(None, ipmi_command=command, ipmi_timeout_s=0.3, ipmi_sensors=["Power"]))
    assert str(raised.value) == "ipmitool took over 0.3 s"
    assert not os.path.exists(f"/proc/{int((tmp_path / 'pid').read_text())}")


def sensor_record(name, watts_per_count):
    """A full sensor record for sensor 1 (IPMI 2.0, table 43-1)."""
    body = bytearray(43)
    body[:9] = 0x20, 0, 1, 7, 1, 0x67, 0, 0x0B, 1  # owner, number, system board, threshold-based
    body[16], body[19], body[29], body[42] = 6, watts_per_count, 0xFF, 0xC0 | len(name)  # unit 6 is watts
    body += name.encode()
    return " ".join(map(hex, bytes([1, 0, 0x51, 1, len(body)]) + body))


@pytest.mark.skipif(not (shutil.which("ipmi_sim") and shutil.which("ipmitool")), reason="needs both programs")
def test_real_ipmitool_against_a_simulated_bmc_without_dcmi(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    counts = tmp_path / "counts"
    counts.write_text("50\n")
    (tmp_path / "lan.conf").write_text(
        f'name "meter"\nset_working_mc 0x20\nstartlan 1\naddr 127.0.0.1 {port}\npriv_limit admin\n'
        f"allowed_auths_admin md5\nguid {'1' * 32}\nendlan\n"
        'user 2 true "tester" "test" admin 10 md5\n'
    )
    (tmp_path / "bmc.emu").write_text(
        "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 1 1 0 0x9f 1 1\n"
        f'sensor_add 0x20 0 1 0x0b 1 poll 50 file "{counts}"\n'
        f"main_sdr_add 0x20 {sensor_record('System Power', 4)}\n"
        f"sensor_set_event_support 0x20 0 1 enable scanning none{(' ' + '0' * 15) * 4}\nmc_enable 0x20\n"
    )
    setup = MeterSetup(None, ipmi_command=f"ipmitool -I lan -H 127.0.0.1 -p {port} -U tester -P test")

    def opened():
        try:
            return IpmiMeter(setup)
        except MeterError as error:
            print(error)

    command = ["ipmi_sim", "-n", "-c", "lan.conf", "-f", "bmc.emu", "-s", tmp_path]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL) as simulator:
        try:
            meter = eventually(opened, interval_s=0.2)
            assert meter.read_w() == 200
            counts.write_text("80\n")
            eventually(lambda: meter.read_w() == 320)
        finally:
            simulator.kill()
