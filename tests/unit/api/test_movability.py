import flask
import numpy as np
import pytest

from nova_green.core.records import HostView
from nova_green.curves.window import make_samples
from nova_green.db import settings
from nova_green.db.curves import HostCurve, save_curve
from nova_green.db.host_reports import VIEWS

ID = "00000000-0000-4000-8000-000000000001"
OLD, NEW = "2027-01-01T00:00:00Z", "2027-01-15T08:00:30Z"
OPT_OUT, OPTED_OUT = {"green:movable": "false"}, "it has green:movable=false"
WINDOW = "green:cold_move_window"


@pytest.fixture
def ask(app, keystone, serve):
    nova, server = flask.Flask("nova"), {}

    @nova.get(f"/v2.1/servers/{ID}")
    def show():
        return {"server": server} if flask.request.headers["X-Auth-Token"] == "member" else ({}, 404)

    def ask(token="member", path=ID, **fields):
        server.update({"created": OLD, "metadata": {}, "flavor": {"extra_specs": {}}} | fields)
        return app.test_client().get(f"/v1/servers/{path}/movability", headers={"X-Auth-Token": token})

    with serve(nova) as url:
        keystone.catalogue["compute"] = f"{url}/v2.1"
        yield ask


@pytest.mark.parametrize(
    ("stored", "server", "expected"),
    [
        (None, {}, (True, None)),
        ("it is locked", {}, (False, "it is locked")),
        (None, {"created": NEW}, (None, None)),
        (None, {"created": NEW, "metadata": OPT_OUT}, (False, OPTED_OUT)),
        (OPTED_OUT, {}, (None, None)),
        (None, {"flavor": {"extra_specs": OPT_OUT | {WINDOW: "always"}}}, (True, None)),
        (None, {"metadata": OPT_OUT | {WINDOW: "always"}}, (True, None)),
        (None, {"metadata": OPT_OUT | {WINDOW: "never"}}, (False, OPTED_OUT)),
        (None, {"metadata": OPT_OUT | {WINDOW: "soon"}}, (False, OPTED_OUT)),
    ],
)
def test_the_controllers_verdict_holds_until_the_owner_changes_it(
    ask, database, now_s, stored, server, expected
):
    by_reason = {stored: [ID]} if stored else {}
    settings.save_setting(database, settings.UNMOVABLE, {"time_s": now_s, "by_reason": by_reason})
    answer = ask(**server).json
    assert (answer["movable"], answer["reason"]) == expected


def test_a_server_that_nova_does_not_show_is_not_found(ask):
    assert [ask("reader").status_code, ask(path="detail").status_code] == [404, 400]
    assert ask().json["movable"] is None


def test_a_hosts_samples_are_thinned_over_all_loads(admin, database):
    load = np.linspace(0, 1, 3000)
    window = make_samples(load, load, np.where(load < 0.1, 0, 100 + 100 * load))
    save_curve(database, HostCurve("a", 0, "wall", 8, "ok"), window.tobytes())
    VIEWS.save(database, {"a": HostView("awake"), "b": HostView("awake")})
    samples = admin.get("/v1/hosts/a/samples").json["samples"]
    assert 400 < len(samples) <= 500
    assert (samples[0], samples[-1]) == (
        pytest.approx([10, 110], abs=0.3),
        pytest.approx([100, 200], abs=0.3),
    )
    assert admin.get("/v1/hosts/b/samples").json["samples"] == []
    assert admin.get("/v1/hosts/c/samples").status_code == 404
    assert admin.get("/v1/hosts/%01/samples").status_code == 400
