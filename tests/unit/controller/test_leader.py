from unittest import mock

import pytest
from oslo_db.exception import DBConnectionError

from nova_green.controller.leader import LOCKS_BY_CLOUD, Leadership, check_url, cloud_lock_url
from nova_green.db import settings
from nova_green.db.database import Database
from nova_green.errors import GreenError


@pytest.fixture
def controller(tmp_path):
    database, made = Database("sqlite://"), []
    database.upgrade()

    def controller(lock="lock", url=None, old=None):
        made.append(
            Leadership(
                database,
                url or f"file://{tmp_path}/{lock}",
                150,
                lambda: 1000,
                old and f"file://{tmp_path}/{old}",
            )
        )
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


def test_a_controller_that_does_not_lead_says_who_does_once(controller, caplog, tmp_path):
    first, second = controller(), controller()
    assert first.check() and not second.check() and not second.check()
    settings.save_setting(controller.database, settings.STATUS, {"time_s": 990, "controller": "c1:7"})
    assert not second.check() and not second.check()
    unknown, known = [text for text in caplog.messages if "does not lead" in text]
    assert "give each cloud its own" in unknown
    assert known.endswith(f"c1:7 holds the lock file://{tmp_path}/lock")


def test_each_cloud_has_its_own_default_lock():
    clouds = [("https://a/v3", "r"), ("https://b/v3", "r"), ("https://a/v3", "s")]
    assert len({cloud_lock_url(*cloud) for cloud in clouds}) == 3
    assert cloud_lock_url("https://a/v3/", "r") == cloud_lock_url("https://A", "r")


def test_an_old_and_a_new_controller_of_one_cloud_never_both_lead(controller, caplog):
    old, new = controller("machine"), controller("cloud", old="machine")
    assert old.check()
    settings.save_setting(controller.database, settings.STATUS, {"time_s": 990, "controller": "c1:7"})
    assert not new.check() and not new.may_still_lead and old.check()
    assert "c1:7, of an older release" in caplog.text
    old.resign()
    assert new.check() and not old.check() and new.check()
    new.resign()
    assert old.check()


@pytest.mark.parametrize("status", [{}, {"time_s": 990, LOCKS_BY_CLOUD: True}], ids=["new", "restarted"])
def test_another_clouds_controller_is_no_obstacle(controller, status):
    assert controller("machine").check()
    settings.save_setting(controller.database, settings.STATUS, status)
    assert controller("cloud", old="machine").check()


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
