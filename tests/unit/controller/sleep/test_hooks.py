import time

from nova_green.controller.sleep.hooks import run_hooks


def test_the_hosts_name_stays_one_argument(tmp_path):
    host = f"a b; touch {tmp_path}/injected"
    assert run_hooks([f"""sh -c 'printf %s "$0" > {tmp_path}/seen'"""], host, 10) == ""
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("seen", host)]


def test_the_first_failure_ends_the_list_and_tells_no_secret(tmp_path):
    commands = ["true", "sh -c 'echo hunter2; exit 3'", f"touch {tmp_path}/late"]
    assert run_hooks(commands, str(tmp_path / "host"), 10) == "sh exited with status 3"
    assert not list(tmp_path.iterdir())


def test_a_missing_program_fails():
    assert run_hooks(["/nowhere/ceph-check"], "host", 10).startswith("ceph-check cannot be run")


def test_a_slow_command_is_ended_with_its_children(tmp_path):
    assert "did not end" in run_hooks([f"sh -c '(sleep 0.5; touch {tmp_path}/late) & wait'"], "host", 0.1)
    time.sleep(0.8)
    assert not list(tmp_path.iterdir())
