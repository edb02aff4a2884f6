import pytest

from nova_green.core.records import BmcReading, HostRecord, HostReport, present_power


@pytest.mark.parametrize(
    ("scope", "bmc_age_s", "sample_age_s", "source"),
    [("wall", 250, 5, "sampler"), ("wall", 5, 250, "bmc"), ("wall", 3, 1, "bmc"), ("cpu", 250, 5, "bmc")],
)
def test_a_series_has_the_freshest_watts_of_the_whole_host(scope, bmc_age_s, sample_age_s, source):
    report = HostReport(1000 - sample_age_s, "cell", power_w=80, scope=scope)
    assert present_power(HostRecord("a"), report, BmcReading(1000 - bmc_age_s, 200), 1000, 300)[2] == source
