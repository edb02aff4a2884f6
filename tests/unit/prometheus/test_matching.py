import pytest

from nova_green.errors import InputError
from nova_green.prometheus.matching import Matcher, read_names
from nova_green.prometheus.promql import PART, selectors_in

HOSTS = {"a": "a.one.org", "b.one.org": "b.one.org", "b.two.org": "b.two.org", "c": "c", "10.0.0.9": ""}
FACTS = [
    {PART: "node_uname_info", "instance": "10.0.0.1:9100", "nodename": "a"},
    {PART: "node_uname_info", "instance": "127.0.0.1:9100", "nodename": "c"},
    {PART: "node_dmi_info", "instance": "a:9100", "product_serial": "CHASSIS7"},
    {PART: "node_dmi_info", "instance": "c:9100", "product_serial": "CHASSIS7"},
    {PART: "node_dmi_info", "instance": "b.one.org", "product_serial": "To be filled by O.E.M."},
]


@pytest.mark.parametrize(
    ("labels", "hosts"),
    [
        ({"instance": "https://A.one.org.:443/redfish"}, {"a"}),
        ({"instance": "a.two.org:9100"}, set()),
        ({"instance": "c.mgmt.org:9100"}, {"c"}),
        ({"instance": "b:9100"}, {"b.one.org", "b.two.org"}),
        ({"instance": "10.0.0.1:9177"}, {"a"}),
        ({"instance": "10.0.0.2:9177"}, set()),
        ({"instance": "127.0.0.1:9177"}, set()),
        ({"instance": "10.0.0.1:9177", "hostname": "c"}, {"a", "c"}),
        ({"instance": "[fd00::1]:623"}, {"c"}),
        ({"serial": "chassis7"}, {"a", "c"}),
        ({"serial": "To be filled by O.E.M."}, set()),
    ],
)
def test_the_hosts_that_a_series_could_belong_to(labels, hosts):
    assert Matcher(HOSTS, FACTS, None, {"fd00::1": "c"}).candidates(labels) == hosts


def test_a_doubtful_series_spoils_each_host_that_it_could_belong_to():
    matcher = Matcher(HOSTS, [], None, {})
    found = matcher.assign(
        "guests", [({"instance": "b.one.org"}, 0), ({"instance": "b"}, 3), ({"host": "a"}, 1)]
    )
    assert found == {"a": [1], "b.one.org": None, "b.two.org": None}
    assert matcher.unmatched == ["guests: {instance='b'} could be b.one.org or b.two.org"]


def test_a_given_label_is_the_only_one():
    labels = {"instance": "10.0.0.1:9290", "target": "c"}
    assert Matcher(HOSTS, FACTS, "target", {}).candidates(labels) == {"c"}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("x,a\nX,c", "row 3: 'X' is given to two"), ("x,", "needs both"), ("x\ty,a", "cannot be printed")],
)
def test_a_bad_file_of_names_is_refused(tmp_path, rows, cause):
    (path := tmp_path / "names.csv").write_text(f"name,host\n{rows}\n")
    with pytest.raises(InputError, match=cause):
        read_names(path)


@pytest.mark.parametrize(
    ("query", "selectors"),
    [
        ('sum by (host) (rate(joules{job="a}b"}[5m] offset 1m)) / 1e3', ['joules{job="a}b"}']),
        ("volts * on (pdu) group_left (host) rule:amps # watts", ["volts", "rule:amps"]),
        ('label_replace({__name__="w"}, "host", "$1", "x", "(.*)") or orders', ['{__name__="w"}', "orders"]),
    ],
)
def test_the_metrics_that_a_query_reads(query, selectors):
    assert selectors_in(query) == selectors
