import ast

import pytest
import requests

from nova_green.controller.cloud.objects import CloudError
from nova_green.controller.cloud.volumes import VolumeApi, attached_volumes

CINDER = "https://cinder.test/v3"


def volume(name):
    return {"id": name, "encrypted": name.startswith("secret")}


@pytest.fixture
def cinder(log_in):
    return VolumeApi(log_in({"block-storage": CINDER}), interface="internal")


def test_the_volumes_of_a_server():
    assert attached_volumes({"os-extended-volumes:volumes_attached": [{"id": "b"}, {"id": "a"}]}) == (
        "a",
        "b",
    )


@pytest.mark.parametrize("kind", ["block-storage", "volumev3", "volumev2", "volume", "block-store"])
def test_cinder_is_found_under_each_of_its_types(log_in, requests_mock, kind):
    for name in ("plain", "secret"):
        requests_mock.get(f"{CINDER}/volumes/{name}", json={"volume": volume(name)})
    assert VolumeApi(log_in({kind: CINDER}), interface="internal").encrypted(["plain", "secret"]) == [
        "secret"
    ]


def test_many_volumes_are_read_by_the_page(cinder, requests_mock):
    names = [*(f"plain{number}" for number in range(600)), "secret"]
    link = {"rel": "next", "href": "https://front-end.test/volumes/detail?marker=plain599"}
    first = {"volumes": [volume(name) for name in names[:-1]], "volumes_links": [link]}
    last = {"volumes": [volume("secret"), volume("secret of another")]}
    requests_mock.get(f"{CINDER}/volumes/detail?all_tenants=1", [{"json": first}, {"json": last}])
    assert cinder.encrypted(names) == ["secret"]
    assert [one.query for one in requests_mock.request_history] == [
        "all_tenants=1",
        "all_tenants=1&marker=plain599",
    ]


def test_some_volumes_are_asked_for_by_id_in_short_requests(cinder, requests_mock):
    def listing(request, context):
        return {"volumes": [volume(name) for name in ast.literal_eval(request.qs["id"][0])]}

    requests_mock.get(f"{CINDER}/volumes/detail?all_tenants=1", json=listing)
    assert cinder.encrypted([*(f"{number:036}" for number in range(99)), "secret"]) == ["secret"]
    assert [len(one.url) < 3000 for one in requests_mock.request_history] == [True, True]


def test_a_volume_that_cinder_hides_is_not_taken_for_a_plain_one(cinder, requests_mock):
    requests_mock.get(f"{CINDER}/volumes/v", status_code=404)
    assert cinder.encryption(["v"]) == {}
    with pytest.raises(CloudError, match="Cinder does not show volume v"):
        cinder.encrypted(["v"])


@pytest.mark.parametrize(
    "answer",
    [
        {"status_code": 503},
        {"status_code": 403},
        {"text": "<html>"},
        {"json": {"volume": {"id": "v"}}},
        {"exc": requests.exceptions.ConnectTimeout},
    ],
)
def test_every_failure_is_a_cloud_error(cinder, requests_mock, answer):
    requests_mock.get(f"{CINDER}/volumes/v", **answer)
    with pytest.raises(CloudError, match="Cinder gives no answer"):
        cinder.encrypted(["v"])


def test_only_a_server_with_volumes_needs_cinder(log_in):
    absent = VolumeApi(log_in({}), interface="internal")
    assert absent.encrypted([]) == []
    with pytest.raises(CloudError, match="block-storage"):
        absent.encrypted(["v"])
