"""How runs in containers end. After each test the fixture checks that the engine holds nothing."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.podman import BUSYBOX
from tests.support.waiting import alive, until

pytestmark = [pytest.mark.lab, pytest.mark.timeout(300)]

GREEDY = "dd if=/dev/zero of=/dev/null bs=200M count=100000"


def started(gangly, command, replicas=1, sidecars=(), **job):
    worker = {"replicas": replicas, "sidecars": sidecars}
    run = gangly.detached(gangly.job(command, worker=worker, **job))
    until(lambda: sum(line.endswith("up") for line in gangly.lines()) == replicas)
    return run


@pytest.mark.parametrize(
    ("command", "code"), [("exit 7", 7), ("kill -KILL $$", 137), (["no-such-program"], 127)]
)
def test_exit_codes_are_the_commands_own(gangly, command, code):
    roles = {"peer": {"command": "sleep 600"}, "worker": {"command": command, "memory": "64Mi"}}
    run = gangly.json("run", gangly.job(roles=roles), code=code)
    assert run["summary"].startswith(f"worker-0 failed with exit code {code}")


def test_a_failed_init_container_gives_its_code(gangly):
    init = [{"name": "first", "image": BUSYBOX, "command": "exit 5"}]
    run = gangly.json("run", gangly.job("echo ran", worker={"init": init}), code=5)
    assert (run["failure"]["process"], gangly.lines()) == ("first", [])


def test_sigterm_reaches_every_process_and_sigkill_follows_the_grace_period(gangly):
    command = """
        [ $GANGLY_INDEX = 1 ] && { trap '' TERM; echo up; exec sleep 600; }
        (trap 'sleep 0.3; echo saved >$GANGLY_CHECKPOINT_DIR/last; exit' TERM
         echo up; sleep 600 & wait) &
        wait
    """
    started(gangly, command, replicas=2, grace="3s")
    gangly("cancel", "last")
    gangly("wait", "last", code=130)
    run = gangly.status()
    assert [replica["exit_code"] for replica in run["replicas"]] == [143, 137]
    assert os.listdir(run["checkpoint_dir"]) == ["last"]


def test_a_restart_finds_no_process_of_the_last_attempt(gangly):
    command = "pidof sleep || echo none; (setsid sleep 600 >&- 2>&- &); [ $GANGLY_ATTEMPT = 2 ]"
    assert gangly.printed(command, restarts=1) == ["none", "none"]


@pytest.mark.parametrize("command", [GREEDY, f"{GREEDY}; sleep 600"], ids=["itself", "a child"])
def test_a_replica_past_its_memory_is_stopped_and_reported(gangly, command):
    run = gangly.json("run", gangly.job(command, worker={"memory": "64Mi"}), code=137)
    assert run["summary"] == "worker-0 was stopped for using more memory than it asked for"


def test_cpu_is_limited_or_the_user_is_told(gangly):
    command = "cd /sys/fs/cgroup; cat cpu.max cpu/cpu.cfs_quota_us 2>&-; true"
    result = gangly("run", gangly.job(command, worker={"cpu": 0.5}))
    assert ("50000" in result.stdout) != ("cannot limit CPU" in result.stderr)


def test_nothing_outlives_an_agent_that_was_killed(gangly):
    sidecars = [{"name": "side", "image": BUSYBOX, "command": "echo beside; sleep 600"}]
    run = started(gangly, "echo up; exec sleep 600", replicas=2, sidecars=sidecars)
    until(lambda: len(gangly.lines()) == 4)
    os.kill(gangly.events(run)[0]["pid"], signal.SIGKILL)
    until(lambda: not gangly.lab.engine("ps", "--quiet"))  # with no help from any command
    gangly.env.pop("DOCKER_HOST", None)  # as in another terminal
    status = gangly.status()
    assert (status["reason"], status["warnings"]) == ("agent_lost", [])


def test_a_container_that_is_removed_is_replaced_and_set_up_again(gangly):
    command = "cat /tmp/state; [ $GANGLY_ATTEMPT = 2 ] || exec sleep 600"
    started(gangly, command, setup="echo set up >/tmp/state", restarts=1)
    gangly.lab.engine("kill", *gangly.lab.engine("ps", "--quiet").split())
    gangly("wait", "last")
    assert gangly.lines("last", "--attempt", "2")[-1].endswith("set up")


def test_an_image_that_cannot_be_pulled_is_named_with_the_cause(gangly):
    result = gangly("run", gangly.job("true", image="localhost:1/absent:1"), code=125)
    assert "pulling the image localhost:1/absent:1" in result.stderr
    assert "could not pull it" in result.stderr
    assert "connection refused" in result.stderr
    assert gangly.status()["reason"] == "image_missing"


def test_a_run_can_be_cancelled_while_its_image_is_pulled(gangly):
    silent = "import socket; s = socket.create_server(('127.0.0.1', 5000)); print(flush=True); "
    silent += "held = s.accept(); print(flush=True); input()"
    argv = [*gangly.lab.prefix(), sys.executable, "-c", silent]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as registry:
        registry.stdout.readline()
        run = gangly.detached(gangly.job("true", image="127.0.0.1:5000/slow:1"))
        registry.stdout.readline()
        assert gangly.status()["state"] == "pending"
        gangly("cancel", run)
        gangly("wait", run, code=130)
        registry.communicate(b"\n")
    assert not [e for e in gangly.events(run) if e["type"] == "spawned" and alive(e["pid"])]


def test_an_image_with_nothing_to_run_is_refused(gangly):
    assert "has no entry point" in gangly("run", gangly.job(), code=125).stderr


def test_a_container_that_cannot_start_gives_the_engines_reason(gangly):
    job = gangly.job("true", mounts=[f"{gangly.folder}:/bin/busybox"])
    assert "could not start its container" in gangly("run", job, code=125).stderr
