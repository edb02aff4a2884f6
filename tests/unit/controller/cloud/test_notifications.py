"""Which of Nova's failures may wake a host."""

from concurrent import futures
from dataclasses import replace

import pytest

from nova_green import rpc
from nova_green.controller.cloud.notifications import MAX_UNSURE_AGE_S, FailedBuild, FailedBuilds
from nova_green.controller.cloud.objects import CloudError, Flavor, LastMove

FLAVOR, OLD_FLAVOR = Flavor("new", 4, 512), Flavor("old", 2, 256, 10)
MOVE = LastMove("evacuation", "error", "source", None, OLD_FLAVOR, "here", "p")
NO_HOST = "No valid host was found."
NO_VALID_HOST = "NoValidHost_Remote", f"{NO_HOST} \nTraceback (most recent call last):"


def versioned(task, exception, text, live):
    flavor = {"nova_object.data": {"name": "new", "vcpus": 4, "memory_mb": 512, "extra_specs": {}}}
    spec = {"flavor": flavor, "availability_zone": "z", "project_id": "p"}
    data = {
        "instance_uuid": "s",
        "request_spec": {"nova_object.data": dict.fromkeys(spec) if live else spec},
        "reason": {"nova_object.data": {"exception": exception, "exception_message": text}},
    }
    return f"compute_task.{task}.error", {"nova_object.data": data}


def legacy(task, exception, text, live):
    properties = {"uuid": "s"} | ({} if live else {"availability_zone": "z", "project_id": "p"})
    spec = {} if live else {"instance_type": {"name": "new", "vcpus": 4, "memory_mb": 512}}
    payload = {"instance_id": "s", "instance_properties": properties, "request_spec": spec}
    # Nova sends the exception's `repr`, which only its own exceptions write as a dict.
    fault = repr({"kwargs": {"code": 500}, "message": text, "class": exception})
    return f"compute_task.{task}", payload | {"reason": "KeyError('x')" if exception == "KeyError" else fault}


@pytest.fixture(params=[versioned, legacy])
def hear(request):
    """What is taken after one notification. `move` is Nova's answer about the server, or an error."""

    def hear(task, fault=NO_VALID_HOST, move=MOVE, live=False, request_id=None, now_s=1):
        def last_move(server):
            assert task != "build_instances" and now_s < MAX_UNSURE_AGE_S, "a needless call"
            if isinstance(move, Exception):
                raise move
            return move

        arrivals, context = [], {"global_request_id": request_id}
        builds = FailedBuilds(lambda: arrivals.append(1), last_move, lambda: now_s)
        event_type, payload = request.param(task, *fault, live)
        assert builds.filter_rule.match(context, "nova", event_type, {}, payload)
        builds.error(context, "nova", event_type, payload, {"timestamp": "1970-01-01 00:00:00"})
        taken = builds.take(now_s)
        assert len(arrivals) == len(taken)
        return taken

    return hear


def test_a_boot(hear):
    assert hear("build_instances") == [FailedBuild(0, "s", FLAVOR, "z", "p", "boot", reason=NO_HOST)]


@pytest.mark.parametrize("task", ["build_instances", "migrate_server", "rebuild_server"])
@pytest.mark.parametrize(
    "fault",
    [
        ("MaxRetriesExceeded", "Exceeded maximum number of retries."),
        ("TooManyInstances", "Quota exceeded"),
        ("KeyError", "x"),
    ],
)
def test_other_failures_wake_nothing(hear, task, fault):
    assert hear(task, fault) == []


def test_an_evacuation_to_a_named_host(hear):
    expected = FailedBuild(0, "s", FLAVOR, "z", "p", "evacuation", "named", "source", NO_HOST)
    assert hear("rebuild_server", move=replace(MOVE, target="named")) == [expected]


@pytest.mark.parametrize("move", [None, replace(MOVE, status="done"), replace(MOVE, type="resize")])
def test_a_plain_rebuild_wakes_nothing(hear, move):
    assert hear("rebuild_server", move=move) == []


def test_a_resize_needs_the_new_flavor_and_a_live_migration_the_present_one(hear):
    [resize] = hear("migrate_server", move=replace(MOVE, type="resize"))
    assert (resize.operation, resize.flavor, resize.zone, resize.source) == ("resize", FLAVOR, "z", "source")
    [live] = hear("migrate_server", move=replace(MOVE, type="live-migration"), live=True)
    assert (live.operation, live.flavor, live.zone) == ("live migration", OLD_FLAVOR, "here")


@pytest.mark.parametrize(("down", "hosts"), [("named", ["named"]), ("source", [])])
def test_a_forced_live_migration_wakes_only_its_target(hear, down, hosts):
    fault = "ComputeServiceUnavailable", f"Compute service of {down} is unavailable at this time."
    move = replace(MOVE, type="live-migration", target="named")
    assert [build.host for build in hear("migrate_server", fault, move, live=True)] == hosts


def test_our_own_migrations_and_old_failures_wake_nothing(hear):
    assert hear("migrate_server", live=True, request_id=rpc.OWN_REQUEST_PREFIX + "0") == []
    assert hear("migrate_server", now_s=MAX_UNSURE_AGE_S) == []


def test_if_nova_does_not_answer_the_notification_alone_is_used(hear):
    [build] = hear("rebuild_server", move=CloudError("timed out"))
    assert (build.operation, build.flavor, build.source) == ("evacuation", FLAVOR, None)
    assert hear("migrate_server", move=CloudError("timed out"), live=True) == []


def test_each_is_taken_once_by_racing_threads():
    builds = FailedBuilds(lambda: None)

    def put_and_take(number):
        builds.put_back(FailedBuild(0, str(number), FLAVOR, None))
        return builds.take(0)

    with futures.ThreadPoolExecutor(4) as threads:
        taken = [int(build.server) for some in threads.map(put_and_take, range(200)) for build in some]
    assert sorted(taken) == list(range(200))
