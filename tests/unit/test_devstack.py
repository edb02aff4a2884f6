"""The devstack plugin's phases, and the deployment files in etc/."""

import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import yaml

from nova_green import stats
from tests.support.devstack import FILTERS, ROOT, STACK, Devstack, read_ini

DOCUMENTED = read_ini(ROOT / "nova_green/demo/nova.conf")
SUBNODE = "n-cpu,placement-client"

# In a process of its own, since importing Nova's options fills the global configuration.
UNKNOWN_OPTIONS = """
import json, sys
from importlib.metadata import entry_points
from keystoneauth1 import loading

namespaces = "nova_green nova.conf placement.conf oslo.log oslo.messaging keystonemiddleware.auth_token"
known = {}
for namespace in namespaces.split():
    for group, opts in entry_points(group="oslo.config.opts")[namespace].load()():
        known |= {(getattr(group, "name", group) or "DEFAULT", opt.dest): opt for opt in opts}
for group in ("green_nova", "keystone_authtoken"):
    known |= {(group, opt.dest): opt for opt in loading.get_auth_plugin_conf_options("password")}
for section, option, value in json.load(sys.stdin):
    try:
        known[section, option].type(value)
    except (KeyError, ValueError):
        print(section, option)
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def stacked(root, **localrc):
    devstack = Devstack(root, **localrc)
    return devstack, devstack.run(*STACK)


def snapshot(root):
    """The meaning of every configuration file."""
    return {path: read_ini(path) for path in root.rglob("*.conf")}


def test_stack_installs_registers_and_starts(tmp_path):
    devstack, calls = stacked(tmp_path)
    assert [call for call in calls if not call.startswith("echo_summary")] == [
        f"setup_develop {ROOT} controller",
        "async_wait configure_neutron_nova",
        "systemctl daemon-reload",
        "recreate_database nova_green",
        "create_service_user nova-green admin",
        "get_or_create_service nova-green nova-green Energy-aware scheduling",
        "get_or_create_endpoint nova-green RegionOne http://127.0.0.1:8797",
        *(
            f"run_process {name} {tmp_path}/bin/{name} --config-file {devstack.green_conf}"
            for name in ("nova-green-controller", "nova-green-api")
        ),
        "wait_for_service 60 http://127.0.0.1:8797",
    ]
    assert not devstack.placement_conf.exists() and not (tmp_path / "tempest.conf").exists()
    assert (tmp_path / "nova-green").readlink() == tmp_path / "bin/nova-green"
    command = f"{tmp_path}/bin/nova-green-scheduler --config-file {devstack.nova_conf}"
    assert devstack.drop_ins()["devstack@n-sch.service.d"].endswith(f"ExecStart={command}\n")
    green = read_ini(devstack.green_conf)
    assert green["green_activation"]["mode"] == ["advise"]
    assert green["green_nova"]["password"] == ["se&cret"]
    assert green["green_nova"]["interface"] == ["public"]
    assert green["keystone_authtoken"]["username"] == green["green_nova"]["username"] == ["nova-green"]
    assert "/nova_green?" in green["green_database"]["connection"][0]
    assert devstack.green_conf.stat().st_mode & 0o077 == 0


def test_nova_gets_the_documented_settings_and_a_modelled_meter(tmp_path):
    nova = read_ini(stacked(tmp_path)[0].nova_conf)
    filters = {"enabled_filters": [f"{FILTERS},GreenFilter"]}
    assert nova["filter_scheduler"] == DOCUMENTED["filter_scheduler"] | filters
    assert nova["green"] == DOCUMENTED["green"]
    assert nova["green_sampler"]["meter"] == ["model"]
    assert stats.parse_watts(*nova["green_sampler"]["model_power_w"])


def test_horizon_gets_the_panels_and_loses_them_at_unstack(tmp_path):
    enabled = tmp_path / "horizon/openstack_dashboard/local/enabled"
    enabled.mkdir(parents=True)
    (enabled / "_50_other.py").touch()
    devstack, calls = stacked(tmp_path, ENABLED_SERVICES="n-api,horizon", HORIZON_DIR=tmp_path / "horizon")
    assert f"setup_develop {ROOT} client" in calls
    ours = {path.name for path in (ROOT / "nova_green/dashboard/enabled").glob("_[0-9]*.py")}
    assert ours and {path.name for path in enabled.iterdir() if path.exists()} == {*ours, "_50_other.py"}
    devstack.run("unstack")
    assert [path.name for path in enabled.iterdir()] == ["_50_other.py"]


def test_the_filters_and_weighers_of_others_are_kept(tmp_path):
    devstack = Devstack(tmp_path)
    devstack.nova_conf.write_text(
        "[filter_scheduler]\n"
        "enabled_filters = ComputeFilter, GreenFilter, EverGreenFilter\n"
        "available_filters = nova.scheduler.filters.all_filters\n"
        "available_filters = other.EverGreenFilter\n"
        "weight_classes = other.Weigher\n"
    )
    devstack.run(*STACK)
    options = read_ini(devstack.nova_conf)["filter_scheduler"]
    assert options["enabled_filters"] == ["ComputeFilter,EverGreenFilter,GreenFilter"]
    assert options["weight_classes"] == ["other.Weigher,nova_green.scheduler.GreenWeigher"]
    assert options["available_filters"][1:] == ["other.EverGreenFilter", "nova_green.scheduler.GreenFilter"]


def test_a_later_change_of_the_filters_is_warned_of(tmp_path):
    devstack, _ = stacked(tmp_path)
    devstack.nova_conf.write_text("[filter_scheduler]\nenabled_filters = GreenFilter,EverGreenFilter\n")
    assert any("no longer ends with GreenFilter" in call for call in devstack.run("stack extra"))


def test_shadow_mode_leaves_the_multipliers_alone(tmp_path):
    nova = read_ini(stacked(tmp_path, NOVA_GREEN_MODE="shadow", NOVA_GREEN_METER="auto")[0].nova_conf)
    assert nova["green"]["mode"] == ["shadow"]
    assert not [option for option in nova["filter_scheduler"] if option.endswith("multiplier")]
    assert nova["green_sampler"] == {"meter": ["auto"]}


@pytest.mark.parametrize(
    ("localrc", "message"),
    [
        ({"NOVA_GREEN_MODE": "True"}, "must be on, shadow or off, not 'True'"),
        ({"PYTHON3_VERSION": "3.9"}, "needs Python 3.11 or later, and this devstack uses 3.9"),
        ({"PYTHON3_VERSION": "3.10"}, "needs Python 3.11 or later"),
    ],
)
def test_a_mistake_stops_the_stack_before_anything_is_installed(tmp_path, localrc, message):
    with pytest.raises(RuntimeError, match=message):
        Devstack(tmp_path, **localrc).run("stack pre-install")


@pytest.mark.parametrize(
    "localrc", [{"DEVSTACK_SERIES": "2024.1"}, {"DEVSTACK_SERIES": "2024.2"}, {"NOVA_GREEN_OWN_VENV": "yes"}]
)
def test_under_old_constraints_the_controller_has_its_own_environment(tmp_path, localrc):
    devstack, calls = stacked(tmp_path, **localrc)
    own = tmp_path / "data/nova-green-venv/bin"
    assert f"{own}/pip install --editable {ROOT}[controller]" in calls
    assert f"setup_develop {ROOT}" in calls
    programs = [Path(call.split()[2]) for call in calls if call.startswith("run_process")]
    assert programs == [own / "nova-green-controller", own / "nova-green-api"]
    assert (tmp_path / "nova-green").readlink() == own / "nova-green"
    assert all(f"ExecStart={tmp_path}/bin/" in text for text in devstack.drop_ins().values())
    devstack.run("clean")
    assert not own.parent.exists()


def test_the_constraints_of_2025_1_are_new_enough(tmp_path):
    assert f"setup_develop {ROOT} controller" in stacked(tmp_path, DEVSTACK_SERIES="2025.1")[1]


def test_an_offline_stack_asks_pip_for_nothing(tmp_path):
    _, calls = stacked(tmp_path, DEVSTACK_SERIES="2024.1", OFFLINE="True")
    assert not [call for call in calls if "/pip " in call]


def test_a_command_that_pip_puts_on_the_path_is_not_replaced_by_a_link(tmp_path):
    command = tmp_path / "nova-green"
    command.write_text("pip's")
    devstack, _ = stacked(tmp_path, NOVA_BIN_DIR=tmp_path, GLOBAL_VENV="False")
    assert "pip_uninstall nova-green from system" in devstack.run("clean")
    assert command.read_text() == "pip's"


@pytest.mark.parametrize(("before", "kept"), [("0", ""), ("/opt/stack/other", "/opt/stack/other ")])
def test_tempest_gets_our_plugin_beside_the_others(tmp_path, before, kept):
    _, calls = stacked(tmp_path, ENABLED_SERVICES="n-api,tempest", TEMPEST_PLUGINS=before)
    assert calls[-1] == f"install_tempest_plugins {kept}{ROOT}/tempest_plugin"
    assert read_ini(tmp_path / "tempest.conf") == {
        "service_available": {"nova_green": ["True"]},
        "nova_green": {"allow_bookings": ["True"], "allow_maintenance": ["True"]},
    }


def test_tempest_is_told_if_our_api_does_not_run(tmp_path):
    stacked(tmp_path, ENABLED_SERVICES="n-api,tempest", DISABLED_SERVICES="nova-green-api")
    assert read_ini(tmp_path / "tempest.conf") == {"service_available": {"nova_green": ["False"]}}


@pytest.mark.parametrize(
    ("layout", "cells"), [("superconductor", ["nova_cell1", "nova_cell2"]), ("singleconductor", [])]
)
def test_the_controller_listens_where_the_hosts_are(tmp_path, layout, cells):
    green = read_ini(stacked(tmp_path, CELLSV2_SETUP=layout, NOVA_NUM_CELLS=2)[0].green_conf)
    broker = "rabbit://stack:secret@127.0.0.1:5672/"
    assert green["DEFAULT"]["transport_url"] == [broker]
    assert green.get("green_controller", {}).get("cell_transport_urls", []) == [broker + c for c in cells]


def test_a_subnode_gets_the_sampler_alone(tmp_path):
    devstack, calls = stacked(tmp_path, ENABLED_SERVICES=SUBNODE)
    assert f"setup_develop {ROOT}" in calls
    assert not [call for call in calls if re.match("run_process|recreate|create|get_or", call)]
    assert not devstack.green_conf.exists() and not devstack.placement_conf.exists()
    assert read_ini(devstack.nova_conf)["filter_scheduler"] == {"enabled_filters": [FILTERS]}
    command = f"{tmp_path}/bin/nova-green-compute --config-file {tmp_path}/nova-cpu.conf"
    assert devstack.drop_ins() == {
        "devstack@n-cpu.service.d": f"[Service]\nExecStart=\nExecStart={command}\n"
    }


def test_a_disabled_api_is_neither_started_nor_registered(tmp_path):
    _, calls = stacked(tmp_path, DISABLED_SERVICES="nova-green-api")
    started = [call.split()[1] for call in calls if re.match("run_process|get_or|wait_for", call)]
    assert started == ["nova-green-controller"]


def test_each_fake_host_gets_a_drop_in_and_stale_ones_go(tmp_path):
    devstack, _ = stacked(tmp_path)
    devstack.localrc |= {"VIRT_DRIVER": "fake", "NUMBER_FAKE_NOVA_COMPUTE": 2}
    devstack.run(*STACK)
    assert {name: text.split()[-1] for name, text in devstack.drop_ins().items()} == {
        f"devstack@n-cpu-{i}.service.d": f"{tmp_path}/nova-fake.conf-{i}" for i in (1, 2)
    } | {"devstack@n-sch.service.d": str(devstack.nova_conf)}


def test_phases_can_be_repeated(tmp_path):
    devstack, calls = stacked(tmp_path, NOVA_NUM_CELLS=2)
    before = snapshot(tmp_path)
    assert devstack.run(*STACK) == calls
    assert snapshot(tmp_path) == before


def test_unstack_and_clean_remove_only_what_is_ours(tmp_path):
    devstack, _ = stacked(tmp_path)
    foreign = tmp_path / "systemd/devstack@n-cpu.service.d/limits.conf"
    foreign.touch()
    calls = devstack.run("unstack")
    assert calls[:2] == ["stop_process nova-green-api", "stop_process nova-green-controller"]
    assert not devstack.drop_ins() and devstack.green_conf.exists()
    assert f"pip_uninstall nova-green from {tmp_path}" in devstack.run("clean", "unstack", "clean")
    assert not (tmp_path / "nova-green").is_symlink()
    assert not (tmp_path / "etc").exists() and not (tmp_path / "data/nova-green").exists()
    assert foreign.exists()


def test_every_option_that_is_written_or_shipped_exists(tmp_path):
    devstack, _ = stacked(
        tmp_path,
        ENABLED_SERVICES="rabbit,n-api,n-sch,n-cpu,placement-api,tls-proxy",
        SERVICE_LISTEN_ADDRESS="[::1]",
    )
    written = [devstack.nova_conf, devstack.green_conf]
    shipped = [ROOT / "etc/systemd/nova-green.conf", ROOT / "etc/kolla/rabbit.conf"]
    texts = [path.read_text() for path in (*written, *shipped, *ROOT.glob("etc/kolla/config/**/*.conf"))]
    texts.append((ROOT / "devstack/local.conf.sample").read_text().partition("$NOVA_GREEN_CONF]]")[2])
    texts.append("[green]\nmisspelt = 1\npolicy = pack\nstrict = perhaps")
    options = []
    for text in texts:
        # Commented examples count too.
        (tmp_path / "checked").write_text(re.sub(r"(?m)^#(\w+ = )", r"\1", text))
        sections = read_ini(tmp_path / "checked")
        assert sections
        options += [(name, key, values[-1]) for name in sections for key, values in sections[name].items()]
    unknown = subprocess.check_output(
        [sys.executable, "-c", UNKNOWN_OPTIONS], input=json.dumps(options), text=True
    )
    assert unknown.splitlines() == ["green misspelt", "green strict"]


def test_every_variable_that_is_named_is_a_setting():
    def named(path):
        return set(re.findall(r"NOVA_GREEN_\w+", (ROOT / path).read_text()))

    for path in ("devstack/local.conf.sample", "devstack/lib/nova-green", "docs/admin/deployment.md"):
        assert named(path) <= named("devstack/settings")


def test_kolla_gets_the_documented_settings_and_real_commands():
    assert read_ini(ROOT / "etc/kolla/config/nova/nova-scheduler.conf") == DOCUMENTED
    services = yaml.safe_load((ROOT / "etc/kolla/compose.yaml").read_text())["services"]
    commands = {service["command"][0] for service in services.values()}
    assert len(commands) == 2 and commands <= entry_points(group="console_scripts").names
    overrides = (ROOT / "etc/kolla/template-overrides.j2").read_text()
    for name in ("compute", "scheduler"):
        assert re.search(rf"cp \S+/nova-green-{name} \S+/nova-{name} ", overrides)
    rule = (ROOT / "etc/systemd/nova-green-ipmi.sudoers").read_text().splitlines()[-1]
    assert all(
        rule in (ROOT / path).read_text()
        for path in ("etc/kolla/template-overrides.j2", "docs/admin/sampler.md")
    )


@needs("systemd-analyze")
def test_systemd_accepts_the_units(tmp_path):
    shutil.copytree(ROOT / "etc/systemd", tmp_path, dirs_exist_ok=True)
    for name in ("nova-compute", "nova-scheduler"):
        (tmp_path / f"{name}.service").write_text("[Service]\nExecStart=/replaced/by/the/drop-in\n")
    units = list(tmp_path.glob("*.service"))
    for path in (*units, *tmp_path.glob("*.d/*")):
        # It checks that the programs exist.
        installed = re.sub(
            "/opt/nova-green/bin|/usr/local/bin", str(Path(sys.executable).parent), path.read_text()
        )
        path.write_text(installed)
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", *units], capture_output=True, text=True)
    # An unknown key is only a warning.
    assert done.returncode == 0 and "nova-" not in done.stderr, done.stderr


@needs("visudo")
def test_sudo_accepts_the_rule():
    subprocess.run(
        ["visudo", "--check", "--strict", ROOT / "etc/systemd/nova-green-ipmi.sudoers"], check=True
    )


@needs("shellcheck")
def test_the_scripts_pass_shellcheck():
    scripts = [f"devstack/{name}" for name in ("settings", "plugin.sh", "lib/nova-green")]
    subprocess.run(["shellcheck", *scripts, *ROOT.glob("tests/support/*.sh")], cwd=ROOT, check=True)
