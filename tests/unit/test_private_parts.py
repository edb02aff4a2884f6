"""Our uses of other libraries' private parts: where they may be, and that each part is still as we expect.

A failure after an upgrade means that the file in `PLACES` must be adapted, or the library pinned.
"""

import ast
import inspect
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PLACES = {
    "nova_green/compute/private_nova.py": "nova-compute",
    "nova_green/compute/private_oslo_messaging.py": "oslo.messaging, on a compute host",
    "nova_green/controller/rpc/private_oslo_messaging.py": "oslo.messaging",
    "nova_green/demo/private_nova_tests.py": "Nova's test cases, and futurist",
    "nova_green/drivers/meters/native.py": "eventlet",
    "nova_green/drivers/power/ipmi_session.py": "pyghmi",
    "nova_green/drivers/power/redfish_http.py": "sushy",
    "nova_green/scheduler/private_nova.py": "nova-scheduler",
    "simulator/nova_green_sim/jit.py": "numba",
}
# Python documents these, in spite of the underscore.
DOCUMENTED = {"_asdict", "_exit", "_field_defaults", "_fields", "_make", "_replace"}


def is_private(name):
    return name == "private" or (name.startswith("_") and not name.endswith("__") and name not in DOCUMENTED)


def names_defined_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_on_self(node):
            yield node.attr


def is_on_self(attribute):
    return isinstance(attribute.value, ast.Name) and attribute.value.id in ("self", "cls")


def foreign_names_in(tree, inheritable):
    own = set(names_defined_in(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr not in (inheritable if is_on_self(node) else own):
            yield node.attr
        elif isinstance(node, ast.keyword) and (node.arg or "").startswith("_"):
            yield node.arg
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                path = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if not path.startswith("nova_green"):
                    yield from path.split(".")


def test_private_names_are_used_only_in_their_places():
    trees = {
        str(path.relative_to(ROOT)): ast.parse(path.read_text())
        for folder in ("nova_green", "simulator/nova_green_sim", "agents/nova_green_agents")
        for path in (ROOT / folder).rglob("*.py")
    }
    assert PLACES.keys() <= trees.keys()
    inheritable = {name for tree in trees.values() for name in names_defined_in(tree)}
    elsewhere = {
        (path, name)
        for path, tree in trees.items()
        for name in foreign_names_in(tree, inheritable)
        if is_private(name) and path not in PLACES
    }
    assert not elsewhere


def nova_source(path):
    """Parsed and not imported, since importing Nova fills the global configuration."""
    return ast.parse((Path(find_spec("nova").origin).parent / path).read_text())


def functions_in(tree):
    return {node.name: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}


def arguments_of(function):
    return [one.arg for one in function.args.args + function.args.kwonlyargs]


def parameters_of(function):
    return list(inspect.signature(function).parameters)


def test_novas_resource_tracker():
    methods = functions_in(nova_source("compute/resource_tracker.py"))
    assert arguments_of(methods["_update_usage_from_instance"])[:3] == ["self", "context", "instance"]
    for method, part in [
        ("instance_claim", "self._update_usage_from_instance(context, instance,"),
        ("_update_usage_from_instances", "self._update_usage_from_instance(context, instance,"),
        ("_update_available_resource", "self._update_usage_from_instances("),
        ("_update_usage_from_instance", "self.tracked_instances.add(uuid)"),
        ("_resource_change", "self.old_resources[nodename] = "),
        ("update_available_resource", "self.driver.get_available_resource(nodename)"),
    ]:
        assert part in ast.unparse(methods[method])


def test_novas_console_log():
    from nova_green.core.jobs.results import MAX_CONSOLE_BYTES

    driver = nova_source("virt/libvirt/driver.py")
    methods = functions_in(driver)
    assert arguments_of(methods["_get_console_log_path"]) == ["instance"]
    assert arguments_of(methods["_get_console_output_file"]) == ["self", "instance", "console_log"]
    for method, part in [
        ("_get_console_output_file", "bytes_to_read = MAX_CONSOLE_BYTES"),
        ("_create_consoles_qemu_kvm", "log_path = self._get_console_log_path(instance)"),
        ("_create_pty_device", "log.file = log_path"),
        ("get_console_output", "raise exception.ConsoleNotAvailable()"),
    ]:
        assert part in ast.unparse(methods[method])
    assignments = [ast.unparse(node) for node in driver.body if isinstance(node, ast.Assign)]
    assert f"MAX_CONSOLE_BYTES = {MAX_CONSOLE_BYTES // 1024} * units.Ki" in assignments
    manager = functions_in(nova_source("compute/manager.py"))["get_console_output"]
    assert "self.driver.get_console_output(context, instance)" in ast.unparse(manager)


def test_novas_table_of_managers():
    source = ast.unparse(nova_source("service.py"))
    assert "'nova-compute': 'nova.compute.manager.ComputeManager'" in source
    assert "'nova-scheduler': 'nova.scheduler.manager.SchedulerManager'" in source
    assert "manager = SERVICE_MANAGERS.get(binary)" in source


def test_novas_scheduler():
    methods = functions_in(nova_source("scheduler/manager.py"))
    assert arguments_of(methods["_get_all_host_states"]) == [
        "self",
        "context",
        "spec_obj",
        "provider_summaries",
    ]
    for method, part in [
        ("select_destinations", "self.placement_client.get_allocation_candidates(context, resources)"),
        (
            "select_destinations",
            "self._select_destinations(context, spec_obj, instance_uuids, alloc_reqs_by_rp_uuid, ",
        ),
        ("_schedule", "self._get_all_host_states(elevated, spec_obj, provider_summaries)"),
        ("_schedule", "utils.claim_resources(elevated, self.placement_client, "),
        ("_schedule", "alloc_req = host.allocation_candidates[0]"),
    ]:
        assert part in ast.unparse(methods[method])
    query = ast.unparse(functions_in(nova_source("scheduler/utils.py"))["to_querystring"])
    assert "if self._limit is not None" in query and "sorted(self._root_forbidden)" in query
    claim = ast.unparse(functions_in(nova_source("scheduler/client/report.py"))["claim_resources"])
    assert claim.count("self.get(") == 1 and "if r.status_code == 200:" in claim
    assert "raise exception.AllocationUpdateFailed" in claim


def test_the_method_that_novas_weighers_must_have():
    method = functions_in(nova_source("weights.py"))["_weigh_object"]
    assert len(arguments_of(method)) == 3


def test_novas_test_cases():
    from nova_green.demo.private_nova_tests import POISON_FIXTURES

    source = ast.unparse(nova_source("test.py"))
    assert "self.addCleanup(self._clear_attrs)" in source
    assert all(f"nova_fixtures.{name}()" in source for name in POISON_FIXTURES)
    helpers = functions_in(nova_source("tests/functional/integrated_helpers.py"))
    assert {"vcpu", "memory_mb", "ephemeral"} <= set(arguments_of(helpers["_create_flavor"]))
    assert {"flavor_id", "networks", "az"} <= set(arguments_of(helpers["_build_server"]))
    assert arguments_of(helpers["_delete_server"])[:2] == ["self", "server"]


def test_futurists_idle_time():
    from futurist._thread import ThreadWorker

    assert "self.MAX_IDLE_FOR" in inspect.getsource(ThreadWorker)


def test_oslo_messagings_url_and_connection():
    import kombu
    import oslo_messaging
    from oslo_config import cfg

    from nova_green.controller.rpc.private_oslo_messaging import kombu_connection, url_of

    # This is the RabbitMQ driver, on a broker in memory.
    transport = oslo_messaging.get_rpc_transport(cfg.ConfigOpts(), "kombu+memory:///cell1")
    try:
        assert url_of(transport).virtual_host == "cell1"
        with kombu_connection(transport) as connection:
            assert isinstance(connection, kombu.Connection)
    finally:
        transport.cleanup()


def test_oslo_messagings_options_for_clients():
    import oslo_messaging
    from oslo_config import cfg

    from nova_green.compute.private_oslo_messaging import register_client_options

    register_client_options(config := cfg.ConfigOpts())
    # A newer library registers them again here, which it may do only if they are the same.
    transport = oslo_messaging.get_rpc_transport(config, "fake:/")
    oslo_messaging.get_rpc_client(transport, oslo_messaging.Target(topic="nobody"))
    assert config.oslo_messaging_metrics.metrics_enabled is False


def test_eventlets_native_threads():
    code = (
        "import threading; native_id = threading.get_native_id\n"
        "import eventlet; eventlet.monkey_patch()\n"
        "from nova_green.drivers.meters.native import off_hub\n"
        "print(off_hub(native_id) != native_id())"
    )
    assert subprocess.check_output([sys.executable, "-W", "ignore", "-c", code], text=True).split() == [
        "True"
    ]


def test_pyghmis_session():
    from pyghmi.ipmi import sdr
    from pyghmi.ipmi.private.simplesession import Session

    from nova_green.drivers.power.ipmi_session import event_constants

    assert parameters_of(Session.__init__)[:4] == ["self", "bmc", "userid", "password"]
    assert {"netfn", "command", "data", "rslun"} <= set(parameters_of(Session.raw_command))
    assert parameters_of(Session._handle_ipmi_packet)[:2] == ["self", "data"]
    assert parameters_of(Session.onlogon) == ["self", "parameter"]
    assert parameters_of(Session.awaitresponse) == ["self", "retry"]
    source = inspect.getsource(Session)
    for method in (
        "_assignsocket",
        "_xmit_packet",
        "onlogon",
        "awaitresponse",
        "wait_for_rsp",
        "send_payload",
    ):
        assert f".{method}(" in source or f"self.{method}" in source
    for attribute in ("sequencenumber", "netpacket", "lastresponse", "lastpayload", "incommand", "socket"):
        assert f"self.{attribute} = " in source
    assert "Session.keepalive_sessions[self] = " in source
    assert parameters_of(sdr.SDREntry.__init__)[:3] == ["self", "entrybytes", "event_consts"]
    assert event_constants().sensor_type_codes


def test_sushys_connector(requests_mock):
    """`get` hands unknown keywords to a private method, which keeps one and gives the rest to requests."""
    from sushy import connector, exceptions

    def sign(request):
        request.headers["X-Auth-Token"] = "t"
        return request

    busy = {"error": {"code": "Base.1.0.GeneralError", "message": "Busy."}}
    requests_mock.get("https://bmc.test/busy", status_code=503, json=busy)
    requests_mock.get("https://bmc.test/moved", status_code=302, headers={"Location": "/busy"})
    client = connector.Connector("https://bmc.test", server_side_retries=1)
    assert client._session.get_adapter("https://bmc.test")
    options = {"auth": sign, "timeout": (1, 2), "allow_redirects": False, "server_side_retries_left": 0}
    assert client.get("https://bmc.test/moved", **options).is_redirect
    with pytest.raises(exceptions.HTTPError) as caught:
        client.get("https://bmc.test/busy", **options)
    assert (caught.value.status_code, requests_mock.call_count) == (503, 2)
    last = requests_mock.last_request
    assert (last.headers["X-Auth-Token"], last.timeout) == ("t", (1, 2))


def test_numbas_switch_for_reference_counting():
    from numba.core.cpu import CPUTargetOptions

    assert CPUTargetOptions._nrt.flag_name == "nrt"
