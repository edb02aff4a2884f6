import pytest

from nova_green.compute.load import CpuCounters, parse_proc_stat
from nova_green.core.sampling import CpuTimes, LoadHistory, Pairer, Reading, load_between
from tests.support.waiting import eventually


def history_of(loads, vcpus=None, keep_s=1000):
    """One load for each second."""
    history = LoadHistory(keep_s)
    for second in range(len(loads) + 1):
        history.add(second, CpuTimes(8 * sum(loads[:second]), 8 * second), vcpus[second] if vcpus else 0)
    return history


@pytest.mark.parametrize("smoothing_s", [0, 5])
def test_a_lagging_meter_is_paired_with_the_load_that_caused_its_watts(smoothing_s):
    loads = ([0.1] * 7 + [0.9] * 7) * 3
    history = history_of(loads)

    def worst_error_w(lag_s):
        pairer = Pairer(smoothing_s)
        pairs = [
            pairer.pair(Reading(t, t + 1, 100 + 200 * loads[t - 3]), history, lag_s) for t in range(3, 42)
        ]
        return max(abs(100 + 200 * load - power_w) for load, power_w in pairs)

    assert worst_error_w(lag_s=3) < 0.01
    assert worst_error_w(lag_s=0) > 50


def test_smoothing_averages_the_window_and_starts_again_after_a_gap():
    history, pairer = history_of([0, 1, 0, 1, 0, 1]), Pairer(2)
    watts = [100, 200, 120, None, 110, 210]
    pairs = [pairer.pair(Reading(t, t + 1, power_w), history, 0) for t, power_w in enumerate(watts)]
    assert pairs == [(0, 100), (0.5, 150), (0.5, 160), (1, None), (0, 110), (0.5, 160)]


def test_a_stuck_sensor_stays_recognisable():
    history, pairer = history_of([0.5] * 40), Pairer(3)
    times = [0.37 * n + 0.001 * n * n for n in range(60)]
    readings = [Reading(times[n], times[n + 1], 131.7) for n in range(59)]
    assert {pairer.pair(reading, history, 0)[1] for reading in readings} == {131.7}


def test_load_is_unknown_outside_the_history_and_across_a_reset():
    history = history_of([0.5] * 30, keep_s=10)
    assert [history.mean(*span) for span in [(5, 25), (25, 31), (22.5, 30)]] == [None, None, 0.5]
    history.add(31, CpuTimes(0, 1), 0)
    assert history.recent(5) is None
    assert load_between(CpuTimes(1, 2), CpuTimes(1, 2)) is None


def test_a_new_guest_counts_as_measured_only_after_a_whole_window():
    loads, vcpus = [0.25] * 5 + [0.75] * 4, [2] * 5 + [6] * 5
    assert history_of(loads[:7], vcpus).recent(4) == (0.5, 2)
    assert history_of(loads, vcpus).recent(4) == (0.75, 6)


def test_proc_stat_counts_guest_time_once_and_iowait_as_idle():
    text = "cpu  400 100 200 1000 200 50 50 70 300 0\ncpu0 1 2 3 4 5 6 7 8 9 10\n"
    assert parse_proc_stat(text) == (8, 20)


def test_the_real_proc_stat_advances():
    counters = CpuCounters("proc", "")
    before = counters.read()
    eventually(lambda: load_between(before, counters.read()) is not None)


def test_guests_are_counted_without_libvirt(tmp_path):
    for pid, name in enumerate(["qemu-system-x86", "qemu-ga", "qemu-kvm", "sshd"]):
        (tmp_path / str(pid)).mkdir()
        (tmp_path / str(pid) / "comm").write_text(name + "\n")
    assert CpuCounters("proc", "", proc=tmp_path).guests() == 2


@pytest.mark.parametrize("source", ["libvirt", "auto"])
def test_real_libvirt(source):
    raw = pytest.importorskip("libvirt").openReadOnly("test:///default").getCPUStats(-1)
    counters = CpuCounters(source, "test:///default")
    assert counters.read() == pytest.approx(((raw["user"] + raw["kernel"]) / 1e9, sum(raw.values()) / 1e9))
    assert counters.guests() == 1


def test_only_auto_falls_back_when_libvirt_fails(tmp_path):
    libvirt = pytest.importorskip("libvirt")
    (tmp_path / "stat").write_text("cpu 100 0 0 300 0 0 0 0\n")
    uri = f"test://{tmp_path}/absent.xml"
    assert CpuCounters("auto", uri, proc=tmp_path).read() == (1, 4)
    with pytest.raises(libvirt.libvirtError):
        CpuCounters("libvirt", uri, proc=tmp_path).read()
