"""The dashboard's pages and forms without a browser, against the real API. tests/cloud has the rest."""

import importlib
import socket
from types import SimpleNamespace
from unittest import mock

import pytest

from nova_green.core.records import HostReport, HostView
from nova_green.db.host_reports import REPORTS, VIEWS
from tests.support.usage import use
from tests.unit.api import test_pools
from tests.unit.api.test_pools import member, members, web  # noqa: F401


@pytest.fixture
def nowhere():
    """An address that refuses every connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}"


def set_up_django():
    import django
    from django.conf import settings
    from openstack_dashboard.test import settings as usual
    from openstack_dashboard.utils.settings import update_dashboards

    from nova_green.dashboard import enabled

    update_dashboards([usual.enabled, enabled], usual.HORIZON_CONFIG, apps := list(usual.INSTALLED_APPS))
    chosen = {name: value for name, value in vars(usual).items() if name.isupper()}
    settings.configure(**chosen | {"INSTALLED_APPS": list(dict.fromkeys(apps)), "LOGGING_CONFIG": None})
    django.setup()


@pytest.fixture(scope="session")
def panel():
    """Imports a module of the dashboard, which needs Django to be set up first."""
    pytest.importorskip("horizon")
    # Horizon's settings change both for the whole process, which runs other tests too.
    with mock.patch("socket.setdefaulttimeout"), mock.patch("logging.basicConfig"):
        set_up_django()
    return lambda name: importlib.import_module(f"nova_green.dashboard.{name}")


@pytest.fixture
def request_of(panel, cli, keystone, monkeypatch):
    from django.contrib.messages.storage.cookie import CookieStorage
    from django.test import RequestFactory

    monkeypatch.setattr(panel("api").base, "url_for", lambda request, kind: keystone.catalogue[kind])
    monkeypatch.setattr(panel("api"), "server_names", lambda request: {})

    def request_of(user, **query):
        request = RequestFactory().get("/", query)
        request.user, request.session = SimpleNamespace(token=SimpleNamespace(id=user)), {}
        request._messages = CookieStorage(request)
        return request

    return request_of


def content(page, request):
    view = page()
    view.setup(request)
    return view.get_context_data()["content"]


def test_usage_by_server_has_the_months_columns_around_its_own(panel, request_of, database, now_s):
    use(database, int(now_s // 86_400), "h", "s", "members", 2.0)
    request = request_of("member", since="2027-01-01", until="2027-01-15")
    months, servers = content(panel("project.usage").Index, request)[2:4]
    assert list(months.columns) == ["month", "energy", "co2", "money", "share"]
    assert [cell.value for cell in servers.get_rows()[0]] == [
        *("2027-01", "Not listed by Nova", "s"),
        *("2 kWh", "Unknown", "Unknown", "100%"),
    ]


def test_a_download_that_fails_leads_to_the_page_with_the_same_query(panel, request_of):
    reply = panel("project.usage").Download.as_view()(request_of("member", since="soon"))
    assert reply.url == "/project/green_usage/?since=soon"


def test_a_nova_that_is_down_shows_no_address(panel, request_of, keystone, nowhere, monkeypatch):
    from keystoneauth1.session import Session

    moves, keystone.catalogue["compute"] = panel("project.moves"), nowhere
    [notice] = content(moves.Index, request_of("member"))
    assert panel("api").OTHER_DOWN in notice.render()

    monkeypatch.setattr(moves.nova, "server_metadata_update", lambda *given: Session().get(nowhere))
    form = moves.ForbidForm(request_of("member"), {}, initial={"server": "s"})
    assert form.is_valid() and not form.handle(form.request, {})
    assert form.non_field_errors() == [panel("api").OTHER_DOWN]


def test_a_form_names_the_service_that_our_api_cannot_reach(panel, request_of, keystone, nowhere):
    keystone.catalogue["compute"] = nowhere
    data = {"name": "web", "members": ["a"]}
    form = panel("project.pools").PoolForm(request_of("member"), data, initial={"members": ["a"]})
    assert form.is_valid() and not form.handle(form.request, form.cleaned_data)
    assert "the compute service does not answer" in form.non_field_errors()[0]


def test_a_pool_can_be_edited_while_nova_does_not_list_a_member(panel, request_of, member, web, monkeypatch):  # noqa: F811
    monkeypatch.setattr(test_pools, "SERVERS", test_pools.SERVERS[1:])
    monkeypatch.setattr(panel("api"), "server_names", lambda request: {"id-b": "b", "id-c": "c"})
    data = {"name": "shop", "members": ["id-a", "id-c"]}
    initial = {"pool": "web", "members": ["id-a", "id-b"]}
    form = panel("project.pools").PoolForm(request_of("member"), data, initial=initial)
    assert form.is_valid() and form.handle(form.request, form.cleaned_data), form.errors
    assert sorted(members(member.get(web))) == ["id-a", "id-c"]


def test_the_load_of_a_silent_host_is_not_shown(panel, request_of, database, now_s):
    VIEWS.save(database, {"a": HostView("awake"), "b": HostView("awake")})
    ages_s = {"a": 0, "b": 86_400}
    REPORTS.save(database, {host: HostReport(now_s - age_s, "", load=0.5) for host, age_s in ages_s.items()})
    hosts = panel("admin.hosts")
    assert list(map(hosts.cpu_load, content(hosts.Index, request_of("admin"))[-1].data)) == ["50%", None]


def test_a_search_without_result_does_not_say_that_nothing_is_recorded(panel, request_of):
    page = panel("admin.actions").Index
    assert content(page, request_of("admin"))[-1].empty == "No actions are recorded."
    assert content(page, request_of("admin", host="c1"))[-1].empty == "No action matches your search."


@pytest.mark.parametrize(
    ("url", "name", "title"),
    [
        ("/admin/green_hosts/c1/hold/", "hold", "Hold Host"),
        ("/admin/green_maintenance/begin/", "begin", "Begin Maintenance"),
        ("/project/green_jobs/submit/", "submit", "Submit Job"),
        ("/project/green_pools/p/edit/", "edit", "Edit Pool"),
    ],
)
def test_a_form_returns_to_its_panel(request_of, url, name, title):
    from django.urls import resolve

    request = request_of("admin")
    match = request.resolver_match = resolve(url)
    page = match.func.view_class(**match.func.view_initkwargs)
    page.setup(request)
    assert (match.url_name, page.page_title) == (name, title)
    assert page.get_cancel_url().split("/") == [*url.split("/")[:3], ""]


def test_horizon_leaves_the_sockets_of_other_tests_alone(panel):
    assert socket.getdefaulttimeout() is None
