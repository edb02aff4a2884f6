"""The real job task and planner on the toy cloud, whose cycle takes 30 s."""

import random

import pytest

from nova_green.core.jobs.records import JobState
from nova_green.core.units import DAY_S, HOUR_S
from nova_green.db import jobs, settings
from tests.support.job_cloud import JobCloud

SITES = ("east", "west")


def started(cloud, ids):
    return sum(state in ("starting", "running") for state in cloud.states(ids))


def test_with_no_site_there_is_nothing_to_wait_for():
    cloud = JobCloud()
    [job] = cloud.submit(12 * HOUR_S)
    cloud.run(60)
    assert cloud.states([job]) == ["running"]
    cloud.finish(job)
    cloud.run(90)
    assert cloud.states([job]) == ["succeeded"] and not cloud.servers.live() and not cloud.servers.trusts
    assert jobs.load_submission(cloud.database, cloud.job(job).submission).requests == []


def test_a_site_releases_jobs_up_to_its_level_and_is_told_what_waits():
    cloud = JobCloud(SITES, mode="advise")
    ids = cloud.submit(12 * HOUR_S, vcpus=8, count=6, duration_s=600.0)
    cloud.run(300)
    assert not started(cloud, ids)
    # Either site could run them, and each has 64 CPUs.
    for link in cloud.links:
        assert (link.waiting.deferred_cores, link.waiting.job_s) == pytest.approx((0.375, 600))
    cloud.direct("west", 900, release=0.3)
    cloud.run(900)
    assert sorted(cloud.job(job).zone or "" for job in ids) == ["", "", "", "west", "west", "west"]
    cloud.direct("west", 900, release=1.0, most_busy=0.5)
    cloud.run(900)
    assert started(cloud, ids) == 4


def test_hosts_wake_in_time_for_deadlines_and_no_sooner():
    cloud = JobCloud(SITES, count=6)
    cloud.run(900)
    asleep = cloud.off()
    assert len(asleep) == 4
    ids = cloud.submit(2 * HOUR_S, vcpus=32, count=3, zones="west") + cloud.submit(
        2 * HOUR_S, vcpus=20, zones="west"
    )
    cloud.run(2 * HOUR_S - 600)
    assert cloud.off() == asleep and not started(cloud, ids)
    cloud.run(600)
    assert started(cloud, ids) == 4 and not any(cloud.job(job).setbacks for job in ids)


def test_many_jobs_with_one_deadline_begin_early_enough():
    cloud = JobCloud(SITES, job_options={"max_starts_per_cycle": 2}, mode="advise")
    ids = cloud.submit(HOUR_S, vcpus=1, count=40)
    cloud.run(HOUR_S - 900)
    assert not started(cloud, ids)
    cloud.run(900)
    assert started(cloud, ids) == 40


def test_released_jobs_leave_the_headroom_to_ordinary_servers():
    cloud = JobCloud(SITES)
    cloud.run(900)
    assert cloud.off() == {"h1", "h3"}
    [job] = cloud.submit(12 * HOUR_S, vcpus=32)
    cloud.direct("east", 900, release=1.0)
    assert cloud.run(900, until=lambda: started(cloud, [job]))
    assert cloud.serves(cloud.machines["h1"])


@pytest.mark.parametrize("policy", ["learned", "green-surplus"])
def test_the_greener_site_is_chosen_but_the_users_choice_wins(policy):
    cloud = JobCloud(SITES, job_options={"routing_policy": policy}, mode="advise")
    cloud.direct("west", solar_w=2000)
    ids = cloud.submit() + cloud.submit(zones="east")
    cloud.run(90)
    assert [cloud.job(job).zone for job in ids] == ["west", "east"]


def test_a_silent_site_gets_only_what_can_go_nowhere_else_and_a_hot_one_nothing():
    cloud = JobCloud(SITES, mode="advise", job_options={"queue_lead_s": 0})
    cloud.direct("east", supply=None, release=1.0)
    free, bound = cloud.submit(vcpus=32, count=3, duration_s=60), cloud.submit(600, zones="east")
    cloud.run(120)
    assert sorted(cloud.job(job).zone or "" for job in free + bound) == ["", "", "west", "west"]
    cloud.direct("east", redline=True)
    cloud.run(900)
    assert started(cloud, free + bound) == 2
    cloud.direct("east", supply=None)
    cloud.run(60)
    assert started(cloud, bound) == 1 and started(cloud, free) == 2


def test_a_flood_from_one_project_holds_up_no_other():
    cloud = JobCloud(mode="advise")
    flood = cloud.submit(vcpus=16, count=100, project="greedy")
    cloud.run(90)
    [wide] = cloud.submit(vcpus=32, project="modest")
    [small] = cloud.submit(vcpus=8, project="other")
    for _ in range(60):
        cloud.finish(next(job for job in flood if cloud.job(job).state == "running"))
        cloud.run(60)
        if started(cloud, [wide, small]) == 2:
            break
    assert cloud.states(flood).count("waiting") > 70 and started(cloud, [wide, small]) == 2


def test_jobs_over_quota_wait_their_turn_and_fail_only_if_none_can_come():
    cloud = JobCloud(mode="advise")
    cloud.servers.quota = {"a": 1, "none": 0}
    first, second = cloud.submit(count=2)
    [barred] = cloud.submit(600, project="none")
    cloud.run(300)
    assert cloud.states([first, second, barred]) == ["running", "waiting", "waiting"]
    assert "Quota exceeded" in cloud.job(second).reason
    cloud.finish(first)
    cloud.run(600)
    assert cloud.states([first, second, barred]) == ["succeeded", "running", "failed"]


def test_a_job_that_cannot_start_says_why():
    cloud = JobCloud(count=1, mode="advise")
    cloud.machines["h0"].servers.append(30)
    [huge], [crowded] = cloud.submit(vcpus=64), cloud.submit()
    cloud.run(300)
    assert (cloud.job(huge).reason, cloud.job(crowded).state) == (
        "no host in its sites can take its flavor",
        "waiting",
    )
    cloud.now_s += DAY_S
    cloud.run(60)
    assert cloud.job(crowded).reason == "its trust expired before it could start" and not cloud.servers.live()


@pytest.mark.parametrize(
    ("fields", "end", "state"),
    [
        ({}, {}, "succeeded"),
        ({}, {"console": "nova-green: exit 1\nnova-green: exit 0\r\n"}, "succeeded"),
        ({}, {"console": "x nova-green: exit 12\n"}, "failed"),
        ({}, {"console": "nova-green: exit 0", "metadata": {"green:exit_status": "oops"}}, "failed"),
        ({}, {"status": "ERROR"}, "failed"),
        ({}, {"status": "DELETED"}, "failed"),
        ({"require_status": True}, {}, "failed"),
        ({"require_status": True}, {"metadata": {"green:exit_status": "0"}}, "succeeded"),
    ],
)
def test_children_start_only_after_success(fields, end, state):
    cloud = JobCloud()
    ids = cloud.submit(tasks={"a": "", "b": "a", "c": "b", "d": ""}, **fields)
    cloud.run(60)
    assert cloud.states(ids.values()) == ["running", "blocked", "blocked", "running"]
    cloud.finish(ids["a"], **end)
    cloud.run(120)
    after = ["running", "blocked"] if state == "succeeded" else ["skipped", "skipped"]
    assert cloud.states(ids.values()) == [state, *after, "running"]


def test_retries_are_counted_and_only_the_last_server_is_shelved():
    cloud = JobCloud()
    [job] = cloud.submit(retries=2, on_end="shelve")
    for _ in range(3):
        assert cloud.run(600, until=lambda: cloud.job(job).state == "running")
        cloud.finish(job, "nova-green: exit 1")
        cloud.run(30)
    cloud.run(120)
    assert (cloud.job(job).state, cloud.job(job).failures) == ("failed", 3)
    assert [server.status for server in cloud.servers.all.values()] == [
        "DELETED",
        "DELETED",
        "SHELVED_OFFLOADED",
    ]


def test_cancelling_ends_every_task_but_leaves_a_locked_server():
    cloud = JobCloud()
    ids = cloud.submit(tasks={"a": "", "b": "a", "locked": ""})
    cloud.run(60)
    cloud.servers.change(cloud.job(ids["locked"]).server_id, locked=True)
    jobs.cancel(cloud.database, cloud.job(ids["a"]).submission, None, cloud.now_s)
    cloud.run(90)
    assert cloud.states(ids.values()) == ["cancelled"] * 3 and not cloud.servers.trusts
    assert [server.job for server in cloud.servers.live()] == [ids["locked"]]


def test_nothing_starts_during_maintenance_and_ended_jobs_are_purged():
    cloud = JobCloud(job_options={"keep_days": 1})
    settings.save_setting(cloud.database, settings.MAINTENANCE, {"on": True})
    [job] = cloud.submit()
    cloud.run(120)
    assert not cloud.servers.all
    settings.save_setting(cloud.database, settings.MAINTENANCE, {"on": False})
    cloud.run(60)
    cloud.finish(job, status="DELETED")
    cloud.run(60)
    assert cloud.job(job).state == "succeeded"
    cloud.now_s += DAY_S
    cloud.run(30)
    assert cloud.job(job) is None and not jobs.has_submissions(cloud.database)


def test_a_server_that_came_and_went_unseen_is_not_made_again():
    cloud = JobCloud()
    cloud.servers.lose_answers = 1
    [job] = cloud.submit()
    cloud.run(30)
    cloud.api_down = True
    cloud.run(600)
    cloud.servers.change(*cloud.servers.all, status="DELETED")
    cloud.api_down = False
    cloud.run(600)
    assert cloud.states([job]) == ["succeeded"] and len(cloud.servers.all) == 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_each_job_runs_once_through_kills_outages_and_lost_answers(seed):
    cloud, rng = JobCloud(mode="advise"), random.Random(seed)
    ids, runs = [], []
    for step in range(110):
        calm = step >= 50
        if not calm and rng.random() < 0.2:
            ids += cloud.submit(tasks={"a": "", "b": "a"}, on_end=rng.choice(("delete", "shelve"))).values()
        cloud.kill_after_calls = None if calm or rng.random() < 0.5 else rng.randrange(12)
        cloud.api_down = not calm and rng.random() < 0.1
        cloud.servers.lose_answers = int(not calm and rng.random() < 0.2)
        cloud.servers.delay_s = rng.choice((0, 100, 500, 1e9))
        cloud.run(30)
        for job in map(cloud.job, ids):
            assert sum(s.launch not in job.abandoned for s in cloud.servers.live(job.id)) <= 1
            if job.state == "running" and cloud.servers.all[job.server_id].status == "ACTIVE":
                runs.append(job.id)
                cloud.finish(job.id)
    assert sorted(runs) == sorted(ids) and set(cloud.states(ids)) == {"succeeded"}
    assert {server.status for server in cloud.servers.live()} <= {"SHELVED_OFFLOADED"}
    assert not cloud.servers.trusts


@pytest.mark.parametrize(
    ("meanwhile", "owners"), [(None, ["a"]), ("DELETED", []), ("ACTIVE", []), ("ERROR", ["a"])]
)
def test_the_snapshot_of_a_shelved_job_is_its_owners_or_is_deleted(meanwhile, owners):
    cloud = JobCloud(count=1, mode="advise")
    [job] = cloud.submit(on_end="shelve")
    cloud.run(60)
    cloud.finish(job)
    assert cloud.run(60, until=lambda: cloud.servers.glance.owners)
    if meanwhile:
        cloud.servers.change(cloud.job(job).server_id, status=meanwhile)
    cloud.run(90)
    assert cloud.states([job]) == ["succeeded"] and list(cloud.servers.glance.owners.values()) == owners


def test_a_dead_glance_delays_the_end_of_a_job_but_not_for_ever():
    cloud = JobCloud(count=1, mode="advise")
    cloud.servers.glance.down = True
    [job] = cloud.submit(on_end="shelve")
    cloud.run(60)
    cloud.finish(job)
    cloud.run(150)
    assert cloud.states([job]) == ["ending"] and cloud.job(job).problem
    cloud.run(600)
    assert cloud.states([job]) == ["succeeded"]


def test_a_controller_without_a_password_closes_the_desk_and_keeps_the_waiting_jobs():
    cloud = JobCloud(count=1, mode="advise")
    cloud.servers.has_password = False
    [job] = cloud.submit()
    cloud.run(60)
    assert "auth_type = password" in settings.load_setting(cloud.database, jobs.CONTROLLER_INFO)["closed"]
    assert cloud.states([job]) == ["waiting"]
    cloud.servers.has_password, cloud.cycle = True, cloud.new_controller()
    cloud.run(60)
    assert "closed" not in settings.load_setting(cloud.database, jobs.CONTROLLER_INFO)
    assert cloud.states([job]) == ["running"]


def test_a_shelve_that_keeps_failing_on_the_host_is_given_up(monkeypatch):
    cloud = JobCloud(count=1, mode="advise")
    monkeypatch.setattr(cloud.servers, "shelve", lambda server: "")
    [job] = cloud.submit(on_end="shelve")
    cloud.run(60)
    cloud.finish(job)
    cloud.run(150)
    assert cloud.states([job]) == ["succeeded"] and "Nova failed 3 times" in cloud.job(job).reason


def test_a_queue_that_no_site_releases_starts_in_time_for_the_work_ahead():
    cloud = JobCloud(SITES, mode="advise")
    ids = cloud.submit(4 * 3600, vcpus=32, count=12, duration_s=1800, zones="east")
    for _ in range(4 * 120):
        cloud.run(30)
        for job in jobs.active_jobs(cloud.database):
            if job.state == JobState.RUNNING and cloud.now_s - job.sent_s >= 1800:
                cloud.finish(job.id)
    waited_s = [job.sent_s - job.ready_s for job in map(cloud.job, ids)]
    assert 0 < min(waited_s) < max(waited_s) <= 4 * 3600


def test_released_jobs_leave_the_reserve_empty_and_are_no_burst():
    cloud = JobCloud(SITES, mode="advise", count=6)
    cloud.run(60)
    cloud.direct("west", release=1.0, reserve=0.25)
    ids = cloud.submit(86_400, vcpus=32, count=6, zones="west")
    cloud.run(120)
    assert started(cloud, ids) == 3
    assert not settings.load_setting(cloud.database, settings.HEADROOM)["bursts"]
    rows = settings.load_setting(cloud.database, jobs.QUEUE_OUTLOOK)["ahead"]["west"]
    assert [row[:3] for row in rows] == [[job.deadline_s, job.seq, 0] for job in map(cloud.job, ids[3:])]


def test_a_job_that_may_run_for_weeks_makes_no_other_due():
    cloud = JobCloud(SITES, mode="advise")
    ids = cloud.submit(11 * 3600, duration_s=30 * 86_400) + cloud.submit(12 * 3600, count=60, project="b")
    cloud.run(120)
    assert not started(cloud, ids)


def test_jobs_are_due_sooner_while_a_long_one_holds_most_of_the_site():
    cloud = JobCloud(SITES, mode="advise")
    cloud.submit(vcpus=32, count=3, duration_s=86_400)
    cloud.run(120)
    ids = cloud.submit(12 * 3600, vcpus=32, count=10, duration_s=3600)
    cloud.run(120)
    assert started(cloud, ids) == 1
