import io
import logging
import re

import pytest
from oslo_config import cfg
from oslo_log import formatters, log

HEADER = "X-OpenStack-Request-Id"
GLOBAL_ID = "req-0a1b2c3d-0000-4000-8000-000000000001"


@pytest.fixture
def log_text(caplog):
    """What the API logs, in the format that oslo.log gives it."""
    log.register_options(conf := cfg.ConfigOpts())
    conf([])
    handler = logging.StreamHandler(text := io.StringIO())
    handler.setFormatter(formatters.ContextFormatter(config=conf))
    caplog.set_level(logging.INFO, "nova_green.api")
    logging.getLogger("nova_green.api").addHandler(handler)
    yield text
    logging.getLogger("nova_green.api").removeHandler(handler)


def test_every_reply_has_an_id_of_its_own_which_is_in_the_log(app, log_text):
    requests = [
        ("GET", "/", "", 200),
        ("GET", "/v1/openapi.json", "", 200),
        ("GET", "/v1/hosts", "admin", 200),
        ("GET", "/v1/hosts?limit=0", "admin", 400),
        ("GET", "/v1/hosts", "", 401),
        ("GET", "/v1/hosts", "member", 403),
        ("GET", "/v1/nothing", "admin", 404),
        ("DELETE", "/v1/hosts", "admin", 405),
    ]
    ids = set()
    for method, path, token, status in requests:
        response = app.test_client().open(path, method=method, headers={"X-Auth-Token": token})
        [request_id] = response.headers.getlist(HEADER)
        assert response.status_code == status
        assert re.fullmatch(r"req-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", request_id)
        assert request_id in log_text.getvalue().splitlines()[-1]
        ids.add(request_id)
    assert len(ids) == len(requests)


@pytest.mark.parametrize("token", ["admin", "expired"])
@pytest.mark.parametrize(("sent", "logged"), [(GLOBAL_ID, GLOBAL_ID), ("not an id", "None")])
def test_a_callers_id_is_logged_beside_ours_if_it_is_well_formed(app, log_text, token, sent, logged):
    response = app.test_client().get("/v1/hosts", headers={"X-Auth-Token": token, HEADER: sent})
    assert response.headers[HEADER] != sent
    assert f"[{logged} {response.headers[HEADER]} " in log_text.getvalue()
