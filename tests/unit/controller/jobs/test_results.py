"""How a job's result is read, on the toy cloud, whose consoles behave as those of Nova's libvirt driver."""

import pytest

from nova_green.controller.cloud.objects import CloudError
from nova_green.controller.jobs.results import MAX_WATCHED_PER_CYCLE
from nova_green.db import actions
from tests.support.job_cloud import JobCloud

NOISE = "a line of the shutdown\r\n"


def running_job(stock=False, **fields):
    cloud = JobCloud(mode="advise", count=1, job_options={"result_timeout_s": 300})
    cloud.servers.stock_hosts = {"h0"} if stock else set()
    [job] = cloud.submit(**fields)
    cloud.run(60)
    assert cloud.job(job).state == "running"
    return cloud, job


def end_of(cloud, job):
    cloud.run(90)
    return cloud.job(job).state, cloud.job(job).exit_status


def told_to_the_operator(cloud):
    return [
        one.reason for one in actions.actions_since(cloud.database, 0) if one.action == "result_unreadable"
    ]


@pytest.mark.parametrize(
    ("console", "end"),
    [
        ("nova-green: exit 3\r\n", ("failed", 3)),
        ("nova-green: exit 0\r\n", ("succeeded", 0)),
        ("nova-green: exit 3\r\n" + NOISE * 3000, ("failed", 3)),
        (NOISE * 9000 + "nova-green: exit 0\r\n", ("succeeded", 0)),
        ("nova-green: exit 3 final\r\nnova-green: exit 0\r\n", ("failed", 3)),
        (NOISE * 3000, ("succeeded", None)),
        ("nova-green: exit 3\r\n" + NOISE * 9000, ("failed", None)),
        ("nova-green: exit 3\r\n" + "|\b" * 60_000, ("failed", None)),
    ],
    ids=["3", "0", "many lines", "long before", "final", "silent", "scrolled away", "control characters"],
)
def test_a_guest_that_powers_off_at_once(console, end):
    cloud, job = running_job()
    cloud.finish(job, console)
    assert end_of(cloud, job) == end
    assert ("100 KiB" in cloud.job(job).reason) == (end == ("failed", None))


@pytest.mark.parametrize("console", ["nova-green: exit 3\n", "nova-green: exit 0\n", ""])
def test_on_a_stock_host_it_fails_once_and_both_user_and_operator_learn_the_remedy(console):
    cloud, job = running_job(stock=True, retries=2)
    cloud.finish(job, console)
    assert end_of(cloud, job) == ("failed", None) and len(cloud.servers.all) == 1
    [told] = told_to_the_operator(cloud)
    assert "on h0" in told and "run nova-green-compute" in told
    assert "run nova-green-compute" in cloud.job(job).reason and "exit N final" in cloud.job(job).reason


def test_metadata_needs_no_console():
    cloud, job = running_job(stock=True)
    cloud.finish(job, metadata={"green:exit_status": "0"})
    assert end_of(cloud, job) == ("succeeded", 0)


@pytest.mark.parametrize(("status", "state"), [(0, "succeeded"), (3, "failed")])
def test_a_guest_that_waits_after_its_final_line_is_shut_down(status, state):
    cloud, job = running_job(stock=True)
    cloud.write(job, f"nova-green: exit {status} final\r\n")
    assert cloud.run(120, until=lambda: cloud.servers.stopped)
    cloud.cycle = cloud.new_controller()
    assert end_of(cloud, job) == (state, status) and not told_to_the_operator(cloud)


def test_a_locked_server_is_left_to_shut_itself_down():
    cloud, job = running_job(stock=True)
    cloud.servers.change(cloud.job(job).server_id, locked=True)
    cloud.write(job, "nova-green: exit 0 final\n")
    assert end_of(cloud, job) == ("running", None) and not cloud.servers.stopped
    cloud.finish(job)
    assert end_of(cloud, job) == ("succeeded", 0)


@pytest.mark.parametrize(
    ("seen", "stock", "last", "end"),
    [
        (1, False, {"console": "nova-green: exit 1\nnova-green: exit 0\n"}, ("succeeded", 0)),
        (0, True, {"console": "nova-green: exit 0\nnova-green: exit 3\n"}, ("failed", None)),
        (3, True, {}, ("failed", 3)),
        (3, False, {"status": "DELETED"}, ("failed", 3)),
        # A new boot and a live migration each begin an empty log.
        (3, False, {"console": ""}, ("failed", 3)),
        (0, False, {"console": ""}, ("failed", None)),
    ],
)
def test_a_line_that_is_not_final_ends_nothing_and_proves_no_success(seen, stock, last, end):
    cloud, job = running_job(stock, require_status=not stock)
    cloud.write(job, f"nova-green: exit {seen}\n")
    assert end_of(cloud, job) == ("running", None) and cloud.job(job).console_status == seen
    cloud.finish(job, **last)
    assert end_of(cloud, job) == end


def test_a_retry_forgets_what_the_run_before_printed():
    cloud, job = running_job(retries=1)
    cloud.write(job, "nova-green: exit 3 final\n")
    assert cloud.run(600, until=lambda: len(cloud.servers.all) == 2)
    assert end_of(cloud, job) == ("running", None)
    cloud.finish(job, "nova-green: exit 0\n")
    assert end_of(cloud, job) == ("succeeded", 0)


@pytest.mark.parametrize("status", ["DELETED", "SHELVED_OFFLOADED"])
def test_a_server_that_is_removed_between_its_shutdown_and_the_next_cycle(status):
    cloud, job = running_job()
    cloud.finish(job, "nova-green: exit 3\n")
    cloud.servers.change(cloud.job(job).server_id, status=status)
    assert end_of(cloud, job) == ("failed", None) and "before its console was read" in cloud.job(job).reason


def test_a_shelved_server_that_is_still_on_its_host_is_read():
    cloud, job = running_job()
    cloud.finish(job, "nova-green: exit 3\n", status="SHELVED")
    assert end_of(cloud, job) == ("failed", 3)


@pytest.mark.parametrize(("answer", "shown"), [(500, "HTTP 500"), (409, "HTTP 409"), (None, "no answer")])
@pytest.mark.parametrize("passes", [True, False])
def test_a_failing_console_call_is_shown_and_tried_again_but_not_for_ever(answer, shown, passes):
    cloud, job = running_job()
    cloud.servers.console_errors[cloud.job(job).server_id] = answer
    cloud.finish(job, "nova-green: exit 0\n")
    assert end_of(cloud, job) == ("running", None) and shown in cloud.job(job).problem
    if passes:
        cloud.servers.console_errors.clear()
    cloud.cycle = cloud.new_controller()
    cloud.run(240)
    assert end_of(cloud, job) == (("succeeded", 0) if passes else ("failed", None))
    assert not cloud.job(job).problem and (shown in cloud.job(job).reason) != passes


def test_a_dead_host_is_not_waited_for_once_for_each_of_its_jobs():
    cloud = JobCloud(mode="advise", count=1)
    ids = cloud.submit(count=4)
    cloud.run(60)
    for job in ids:
        cloud.servers.console_errors[cloud.job(job).server_id] = None
        cloud.finish(job)
    cloud.run(90)
    assert len(cloud.servers.console_reads) == 1 and all(cloud.job(job).problem for job in ids)


def test_running_consoles_are_read_in_turn_at_a_bounded_rate():
    cloud = JobCloud(mode="advise")
    cloud.submit(vcpus=1, count=50)
    cloud.run(60)
    for _ in range(3):
        before = len(cloud.servers.console_reads)
        cloud.run(30)
        assert len(cloud.servers.console_reads) - before <= MAX_WATCHED_PER_CYCLE
    assert set(cloud.servers.console_reads) == set(cloud.servers.all)


def test_any_other_step_that_keeps_failing_is_shown_too(monkeypatch):
    def fail(*arguments):
        raise CloudError("https://internal.test does not answer")

    cloud = JobCloud(mode="advise", count=1)
    [job] = cloud.submit()
    with monkeypatch.context() as patch:
        patch.setattr(cloud.servers, "as_user", fail)
        assert end_of(cloud, job) == ("waiting", None) and "cannot log in" in cloud.job(job).problem
    assert cloud.run(300, until=lambda: cloud.job(job).state == "running") and not cloud.job(job).problem
    cloud.servers.change(cloud.job(job).server_id, status="UNKNOWN")
    assert end_of(cloud, job) == ("running", None) and "cell" in cloud.job(job).problem
    cloud.finish(job)
    with monkeypatch.context() as patch:
        patch.setattr(cloud.servers, "delete", fail)
        assert end_of(cloud, job) == ("ending", None)
        assert cloud.job(job).problem == "its server cannot be put away at present"
    assert end_of(cloud, job) == ("succeeded", None) and not cloud.job(job).problem
