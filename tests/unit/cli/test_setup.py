"""`setup`, through the real API, beside a Nova that lists services and aggregates."""

import re
import shlex
from dataclasses import asdict
from types import SimpleNamespace

import flask
import pytest
from oslo_config import cfg

from nova_green.cli.config_files import read_config
from nova_green.cli.main import NovaGreen
from nova_green.conf import nova_weighers
from nova_green.controller.rpc.decisions import DecisionEndpoint
from nova_green.controller.state.host_arrays import MANAGED_METADATA_KEY
from nova_green.core.records import HostReport, Worker
from nova_green.db import host_reports, settings
from nova_green.ladder.steps import STEPS
from tests.support.commands import run_command
from tests.support.data import public_file
from tests.support.printed_lines import paste_lines

SECRET = "hunter2"
NOVA_CONF = f"""[DEFAULT]
transport_url = rabbit://nova:{SECRET}@rabbit/
[keystone_authtoken]
auth_url = https://nova:{SECRET}@keystone.example.org/v3
project_name = the services
password = {SECRET}
[oslo_messaging_rabbit]
ssl_key_password = {SECRET}
[filter_scheduler]
ram_weight_multiplier = 200
"""
ODD_HOST = "-c2; rm x"


@pytest.fixture
def files(tmp_path):
    nova, green = tmp_path / "nova.conf", tmp_path / "green.conf"
    nova.write_text(NOVA_CONF)
    green.write_text("")
    return SimpleNamespace(nova=nova, green=green, flags=["--nova-conf", nova, "--green-conf", green])


@pytest.fixture
def offline(capsys):
    return lambda *words, form="json": run_command(capsys, "setup", "--offline", *words, form=form)


@pytest.fixture
def nova(keystone, serve, cli):
    running = [("s1", "scheduler"), ("s1", "compute"), ("c1", "compute"), (ODD_HOST, "compute")]
    state = SimpleNamespace(
        services=[
            {"host": host, "binary": f"nova-{kind}", "state": "up", "status": "enabled"}
            for host, kind in running
        ],
        aggregates=[{"name": "green", "hosts": ["c1"], "metadata": {}}],
    )
    app = flask.Flask("nova")
    app.add_url_rule("/os-services", "services", lambda: {"services": state.services})
    app.add_url_rule("/os-aggregates", "aggregates", lambda: {"aggregates": state.aggregates})
    with serve(app) as url:
        keystone.catalogue["compute"] = url
        yield state


class Operator:
    """Runs the printed commands. A service reports what its files said when it was last restarted."""

    def __init__(self, files, nova, keystone, database, now_s, cli):
        self.files, self.nova, self.database, self.now_s, self.cli = files, nova, database, now_s, cli
        self.catalogue, self.api_url = keystone.catalogue, keystone.catalogue.pop("nova-green")
        self.drop_ins = set()

    def follow(self, step):
        for group in (*step["prepare"], *step["commands"], *step["restart"], *step["check"]):
            for line in group["lines"]:
                self.run(shlex.split(line))

    def run(self, words):
        match words:
            case ["cp", "-r", folder, _]:
                self.drop_ins.add(folder.split("/")[-1].removesuffix(".service.d"))
            case ["systemctl", "restart" | "reload" | "try-restart", *services]:
                for service in services:
                    self.restart(service)
            case ["openstack", "endpoint", "create", *_]:
                self.catalogue["nova-green"] = self.api_url
            case ["openstack", "aggregate", "create", "--property", pair, name]:
                self.nova.aggregates.append({"name": name, "hosts": [], "metadata": dict([pair.split("=")])})
            case ["openstack", "aggregate", "add", "host", *_, name, host]:
                next(one for one in self.nova.aggregates if one["name"] == name)["hosts"].append(host)
            case ["nova-green", "rate", *rest]:
                fill = {"FIRST_DAY": "2026-01-01", "PRICE": "0.2", "CURRENCY": "EUR", "GRAMS": "300"}
                assert self.cli("rate", *(fill.get(word, word) for word in rest)).status == 0
            case ["nova-green", *rest]:
                app = NovaGreen()
                kind, name, flags = app.command_manager.find_command(rest)
                kind(app, None).get_parser(name).parse_args(flags)

    def restart(self, service):
        if service == "nova-scheduler":
            conf = read_config([self.files.nova])
            nova_weighers.register_stand_ins(conf)
            worker = Worker(
                "s1", 7, 1.0, settings=nova_weighers.settings_in(conf), holds=service in self.drop_ins
            )
            DecisionEndpoint(self.database, lambda: self.now_s).report_decisions({}, asdict(worker), [])
        elif service == "nova-compute" and service in self.drop_ins:
            host_reports.REPORTS.save(self.database, {"c1": HostReport(self.now_s, "")})
        elif service == "nova-green-controller":
            self.restart_controller()

    def restart_controller(self):
        conf = read_config([self.files.green])
        for group in ("green_activation", "green_consolidation"):
            conf.register_opt(cfg.StrOpt("mode", default="advise"), group)
        conf.register_opt(cfg.StrOpt("url"), "green_prometheus")
        status = {"controller": "c:1", "time_s": self.now_s, "mode": conf.green_activation.mode}
        settings.save_setting(self.database, settings.STATUS, status)
        plan = {"time_s": self.now_s, "suspended": [], "saving_w": 0, "moves": 0, "drains": []}
        settings.save_setting(self.database, settings.PLAN, plan | {"mode": conf.green_consolidation.mode})
        if conf.green_prometheus.url:
            host_reports.REPORTS.save(self.database, {"c1": HostReport(self.now_s, "", load=0.1)})


@pytest.mark.parametrize("way", ["sampler", "prometheus"])
def test_doing_what_it_prints_climbs_the_ladder(way, files, nova, keystone, database, now_s, cli, offline):
    operator = Operator(files, nova, keystone, database, now_s, cli)
    fill = {
        "TRANSPORT_URL": f"rabbit://a:{SECRET}@b/",
        "PASSWORD": SECRET,
        "PROMETHEUS_URL": f"http://a:{SECRET}@p",
    }
    words = ["setup", *files.flags, "--measure-with", way]
    for name in STEPS:
        advice, text = cli(*words).out, cli(*words, form="text").out
        assert advice["next"] == advice["step"]["name"] == name
        assert SECRET not in f"{advice}{text}"
        paste_lines(text, fill)
        if name in ("weigher", "sleep", "consolidation"):
            not_restarted = cli(*words).out
            assert (not_restarted["next"], not_restarted["step"]["edits"]) == (name, [])
        operator.follow(advice["step"])
    top = cli(*words).out
    assert (top["next"], top["step"], top["warnings"]) == (None, None, [])
    assert nova.aggregates[1:] == [
        {"name": "green-2", "hosts": [ODD_HOST, "c1"], "metadata": {MANAGED_METADATA_KEY: "true"}}
    ]
    assert cli("setup").out["next"] is None
    assert offline(*files.flags).out["next"] == "rates"


def test_no_login_is_a_warning_and_the_files_still_count(files, cli, monkeypatch):
    monkeypatch.setenv("OS_PASSWORD", "wrong")
    advice = cli("setup", "--nova-conf", files.nova).out
    assert advice["next"] == "shadow"
    assert advice["warnings"][0].startswith("The cloud was not read: keystone")


def test_a_member_is_not_told_to_install_again(nova, cli, monkeypatch):
    monkeypatch.setenv("OS_USERNAME", "member")
    advice = cli("setup", "--step", "controller").out
    assert "HTTP 403" in advice["warnings"][0]
    assert advice["step"]["prepare"] == advice["step"]["edits"] == advice["step"]["commands"] == []


def test_ironic_in_the_catalogue_gives_the_inventory(nova, keystone, database, files, now_s, cli):
    assert cli("setup", "--step", "inventory").out["step"]["prepare"] == []
    keystone.catalogue["baremetal"] = keystone.url
    step = cli("setup", "--step", "inventory").out["step"]
    assert step["prepare"][0]["lines"][0].startswith("nova-green inventory import")
    Operator(files, nova, keystone, database, now_s, cli).follow(step)


def test_a_large_cloud_gets_more_candidates(nova, files, cli):
    nova.services += [nova.services[-1] | {"host": f"h{number}"} for number in range(1000)]
    edits = cli("setup", *files.flags, "--step", "weigher").out["step"]["edits"]
    assert int({edit["option"]: edit["value"] for edit in edits}["max_placement_results"]) > 1003


def test_decisions_are_not_recorded_until_there_is_a_controller(files, offline):
    paste_lines(offline("--nova-conf", files.nova, form="text").out)
    assert "record_decisions = false" in files.nova.read_text()
    step = offline("--nova-conf", files.nova).out["step"]
    assert step["name"] == "controller"
    assert ("record_decisions", "true") in [(edit["option"], edit["value"]) for edit in step["edits"]]
    printed = str([step["edits"], step["commands"]])
    assert set(re.findall(r"\b[A-Z][A-Z_]+\b", printed)) - {"DEFAULT"} == set(step["placeholders"])


def test_without_nova_conf_no_list_of_filters_is_guessed(offline):
    step = offline().out["step"]
    assert {edit["section"] for edit in step["edits"]} == {"green"}
    assert "--nova-conf" in step["notes"][-1]


def test_an_earlier_step_takes_nothing_back(files, offline):
    paste_lines(offline(*files.flags, "--step", "weigher", form="text").out)
    assert offline("--nova-conf", files.nova, "--step", "shadow").out["step"]["edits"] == []


@pytest.mark.parametrize(("own", "printed"), [("0", None), ("5", "10000"), ("50000", None)])
def test_soft_affinity_outranks_energy_unless_it_is_off(own, printed, files, offline):
    files.nova.write_text(f"[filter_scheduler]\nsoft_affinity_weight_multiplier = {own}\n")
    edits = offline(*files.flags, "--step", "weigher").out["step"]["edits"]
    assert {edit["option"]: edit["value"] for edit in edits}.get("soft_affinity_weight_multiplier") == printed


@pytest.mark.parametrize(
    "text",
    [
        f"[filter_scheduler]\nenabled_filters = ComputeFilter\n  password = {SECRET}\n",
        f"[filter_scheduler]\nhost_subset_size = 1\n  password = {SECRET}\n",
        f"[green]\nmode = on\n  password = {SECRET}\n",
        f"[DEFAULT]\npassword {SECRET}\n",
    ],
)
def test_a_broken_file_is_named_but_not_quoted(text, files, offline):
    files.nova.write_text(text)
    result = offline(*files.flags)
    assert result.status == 1
    assert str(files.nova) in result.err
    assert SECRET not in result.err


def test_the_file_of_a_real_deployment(offline):
    path = public_file("openstack/nova.conf.juju-compute")
    steps = {name: offline("--nova-conf", path, "--step", name).out["step"] for name in STEPS}
    assert "REDACTED" not in str(steps)
    values = {edit["option"]: edit["value"] for step in steps.values() for edit in step["edits"]}
    assert (values["project_name"], values["shared_storage"]) == ("services", "true")
    assert "driver" not in values
