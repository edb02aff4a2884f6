from unittest import mock

import pytest
from oslo_db.exception import DBConnectionError

from nova_green.controller.leader import Leadership, check_url
from nova_green.db import settings
from nova_green.db.database import Database
from nova_green.errors import GreenError


@pytest.fixture
def controller(tmp_path):
    database, made = Database("sqlite://"), []
    database.upgrade()

    def controller(lock="lock", url=None):
        made.append(Leadership(database, url or f"file://{tmp_path}/{lock}", 150, lambda: 1000))
        return made[-1]

    controller.database = database
    yield controller
    for leadership in made:
        leadership.resign()


def test_one_leads_and_the_other_takes_over(controller):
    first, second = controller(), controller()
    assert first.check() and not second.check()
    first.resign()
    assert second.check() and not first.check()


def test_controllers_with_separate_locks_do_not_take_turns(controller):
    first, second = controller("one"), controller("two")
    assert first.check() and second.check()
    settings.save_setting(controller.database, settings.STATUS, {"time_s": 990})
    for _ in range(3):
        assert not first.check() and second.check()
    settings.save_setting(controller.database, settings.STATUS, {"time_s": 800})
    assert first.check() and not second.check()


def test_a_lock_that_cannot_be_had_means_no_lead_and_no_password_in_the_log(controller, caplog, tmp_path):
    assert controller(url=f"mysql://me:hunter2@localhost/db?unix_socket={tmp_path}/none").check() is None
    assert "Not acting" in caplog.text and "hunter2" not in caplog.text


def test_a_url_that_tooz_cannot_use_is_refused_at_once():
    with pytest.raises(GreenError, match=r"this mysql\+pymysql:// URL; check"):
        check_url("mysql+pymysql://me:hunter2@localhost/db")


def test_a_leader_that_loses_its_database_may_still_wake_hosts_until_it_knows_of_another(
    controller, monkeypatch
):
    first, second = controller(), controller()
    assert first.check() and not second.check() and not second.may_still_lead
    with monkeypatch.context() as patch:
        patch.setattr(controller.database, "transaction", mock.Mock(side_effect=DBConnectionError))
        patch.setattr(first._lock, "is_still_owner", mock.Mock(side_effect=OSError))
        assert not first.check() and not first.check() and first.may_still_lead
    assert second.check()
    assert not first.check() and not first.may_still_lead


def test_a_leader_that_cannot_reach_the_lock_learns_of_its_successor_from_the_database(
    controller, monkeypatch
):
    first = controller()
    assert first.check()
    monkeypatch.setattr(first._lock, "is_still_owner", mock.Mock(side_effect=OSError))
    monkeypatch.setattr(first, "_take", mock.Mock(side_effect=OSError))
    assert not first.check() and first.may_still_lead
    assert controller().check()
    assert not first.check() and not first.may_still_lead
