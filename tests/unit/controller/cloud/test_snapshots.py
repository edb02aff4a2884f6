"""Which images are taken for the snapshot of our shelve, and what Glance is asked to do with them."""

import pytest

from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.cloud.objects import CloudError
from nova_green.controller.cloud.servers import ShelveClient

GLANCE, CINDER = "https://glance.test", "https://cinder.test/v3"
SHELVED_S = 86_400.0


@pytest.fixture
def login(log_in):
    return log_in({"image": GLANCE, "volumev3": CINDER})


@pytest.fixture
def client(login):
    return ShelveClient(Gateway(login, "internal", None))


@pytest.fixture(params=["active", "queued"])
def glance(login, requests_mock, request):
    ours = {
        "id": "ours",
        "name": "web-shelved",
        "status": request.param,
        "created_at": "1970-01-02T00:00:01Z",
    }
    ours |= {"owner": login.get_project_id(), "user_id": "controller"}
    ours |= {"instance_uuid": "s", "image_type": "snapshot"}
    differences = {"name": "by hand", "status": "saving", "created_at": "1970-01-01T00:00:00Z"}
    differences |= dict.fromkeys(("owner", "user_id", "instance_uuid", "image_type"), "another")
    others = [ours | {"id": "other", key: value} for key, value in differences.items()]
    requests_mock.get(f"{GLANCE}/v2/images", json={"images": [*others, ours]})
    requests_mock.patch(f"{GLANCE}/v2/images/ours")
    return requests_mock


@pytest.mark.parametrize(
    ("needed", "deletion", "calls"),
    [
        (True, 204, ["PATCH"]),
        (False, 204, ["DELETE"]),
        (False, 404, ["DELETE"]),
        (False, 409, ["DELETE", "PATCH"]),
    ],
)
def test_only_our_own_shelves_snapshot_is_touched(client, glance, needed, deletion, calls):
    glance.delete(f"{GLANCE}/v2/images/ours", status_code=deletion)
    client.settle_snapshot("s", "theirs", SHELVED_S, needed)
    assert [(one.method, one.path) for one in glance.request_history[1:]] == [
        (method, "/v2/images/ours") for method in calls
    ]
    if "PATCH" in calls:
        assert {"op": "replace", "path": "/owner", "value": "theirs"} in glance.last_request.json()
        assert glance.last_request.headers["Content-Type"].endswith("v2.1-json-patch")


def test_a_refusal_names_the_remedy(client, glance):
    glance.patch(f"{GLANCE}/v2/images/ours", status_code=403)
    with pytest.raises(CloudError, match=r"HTTP 403.*instance_uuid=s"):
        client.settle_snapshot("s", "theirs", SHELVED_S, needed=True)


@pytest.mark.parametrize(("volumes", "found"), [([], False), (["plain"], False), (["plain", "luks"], True)])
def test_the_volumes_that_are_attached_now_are_looked_up(client, requests_mock, volumes, found):
    attached = {"os-extended-volumes:volumes_attached": [{"id": one} for one in volumes]}
    requests_mock.get("https://nova.test/servers/s", json={"server": attached})
    for one in volumes:
        requests_mock.get(f"{CINDER}/volumes/{one}", json={"volume": {"id": one, "encrypted": one == "luks"}})
    assert client.has_encrypted_volume("s") == found
