"""Real Nova gives short pages of hypervisors, with no link to the next."""

from collections import Counter
from urllib.parse import urlencode

import nova.context
from nova import objects

from nova_green.demo.cloud import InProcessCloud
from nova_green_sim.importing.cloud_reader import NOVA_MICROVERSION, read_hosts
from tests.support.host_states import MODELS


def test_unmapped_hosts_hide_no_other_host(tmp_path):
    with InProcessCloud(tmp_path) as cloud:
        for name in "abcd":
            cloud.add_host(name, MODELS["r730"])
        cloud.flags(max_limit=2, group="api")
        cloud.api.microversion = NOVA_MICROVERSION

        def get(service, path, query, microversion):
            url = f"{path}?{urlencode(query)}"
            return (
                cloud.api.api_get(url)
                if service == "compute"
                else cloud.placement.get(url, version=microversion)
            ).body

        # First the first page is short, and then it is empty.
        for unmapped, others in [("a", "bcd"), ("b", "cd")]:
            objects.HostMapping.get_by_host(nova.context.get_admin_context(), unmapped).destroy()
            assert "hypervisors_links" not in get("compute", "/os-hypervisors/detail", {}, None)
            assert [host.name for host in read_hosts(get, Counter())] == list(others)
