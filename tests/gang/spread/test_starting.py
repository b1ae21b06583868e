"""The archive, the shell that starts it, and places that were furnished wrongly."""

import hashlib
import socket
import subprocess
import sys

import pytest

from gangly._gang.plan import GangPlan
from gangly._gang.spread import archive, contract
from tests.gang.plans import role
from tests.support.lab import closed_network, environment


def test_the_archive_is_small_and_the_same_in_every_process():
    script = (
        "import hashlib; from gangly._gang.spread import archive; "
        "print(hashlib.sha256(archive.build()).hexdigest())"
    )
    env = {"PYTHONPATH": ":".join(sys.path), "TZ": "Asia/Tokyo"}
    other = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert other.strip() == hashlib.sha256(archive.build()).hexdigest()
    assert len(archive.build()) < 200_000


def test_a_plan_survives_json():
    code = contract.CodePlan("/code", "0" * 64, ("/a", "/b"))
    plan = contract.SpreadPlan(GangPlan("job-1", (role(),)), ("a",), code=code, linger=2)
    assert contract.loads(contract.dumps(plan)) == plan


@pytest.mark.framework
def test_places_with_different_pythons_work_together(places):
    places.prepare(role("worker", 2, "readlink /proc/$PPID/exe"))
    places.start(0, **{contract.PYTHON: str(environment("py38") / "python")})
    places.start(1, **{contract.PYTHON: sys.executable})
    places.finish()
    assert places.output()[0].endswith("python3.8")


def test_with_no_python_it_names_the_way_out(places):
    # The script also looks in fixed folders, so those are hidden from it.
    hide = 'for d in /usr/local/bin /opt /usr/bin; do "$0" -t tmpfs none $d; done; exec "$@"'
    for name in ("sh", "mount"):
        subprocess.run(["cp", f"/bin/{name}", places.shared], check=True)
    shell, mount = str(places.shared / "sh"), str(places.shared / "mount")
    env = {"PATH": "/usr/bin", contract.MESSAGE_FILE: str(places.folder / "message")}
    command = [*closed_network(), "unshare", "--mount", shell, "-c", hide, mount, shell]
    done = subprocess.run(
        [*command, *contract.COMMAND[1:]], env=env, capture_output=True, text=True
    )
    message = contract.read_message((places.folder / "message").read_text())
    assert (done.returncode, message["reason"]) == (contract.FAILED, contract.NO_PYTHON)
    assert "--no-agent" in message["summary"]
    assert done.stderr.endswith(f"gangly: {message['summary']}\n")


@pytest.mark.parametrize(
    ("variable", "value", "complaint"),
    [
        (contract.INDEX, "2", "is '2', but the gang has 2 replicas"),
        (contract.ROLE, "ps", "the role ps has 0 replicas"),
        (contract.HOSTS, "a", "1 hosts are named for 2 replicas"),
        (contract.PLAN_FILE, "/dev/null", "is not a plan"),
        (contract.SECRET_FILE, "/dev/null", "fewer than 16 characters"),
        (contract.SECRET_FILE, "/nowhere", "cannot read /nowhere"),
        (contract.HOME, "/dev/null/home", "must name a folder that it can write to"),
    ],
)
def test_a_place_that_lacks_something_says_what(places, variable, value, complaint):
    places.prepare(role("worker", 2))
    agent = places.start(0, **{variable: value})
    assert agent.wait() == contract.FAILED
    assert complaint in agent.message()["summary"]
    assert len(agent.lines()) == 1


def test_a_port_that_is_taken(places):
    places.prepare(role())
    with socket.create_server((places.plan.hosts[0], places.plan.port)):
        places.start(0)
        summary = places.finish(125)["summary"]
    assert summary.endswith(f"port {places.plan.port}: Address already in use")
