"""What a job finds in its container, and what it leaves on the host."""

import json
from pathlib import Path

import pytest

from gangly._gang import process_table
from tests.support.podman import BUSYBOX, GREETER, NO_SHELL
from tests.support.waiting import until

pytestmark = [pytest.mark.lab, pytest.mark.timeout(300)]


def test_it_has_the_images_variables_and_the_jobs_but_not_the_submitters(gangly):
    gangly.env["OF_THE_HOST"] = "leaked"
    env = {"LINES": "a\nb", "ODD": " é'\"$x #", "HOME": "/elsewhere", "DOCKER_HOST": "nonsense"}
    env["NVIDIA_VISIBLE_DEVICES"] = "all"
    command = (
        'echo "$FROM_IMAGE/$OF_THE_HOST/$GANGLY_ROLE"; echo "$LINES" >&2; echo "$ODD$HOME"; '
        'echo "$NVIDIA_VISIBLE_DEVICES/${CUDA_VISIBLE_DEVICES-unset}"'
    )
    assert gangly.printed(command, env=env) == [
        *("yes//worker", "a", "b", " é'\"$x #/elsewhere", "void/")
    ]


def test_a_variable_need_not_have_a_name_that_a_shell_knows(gangly):
    job = {"image": NO_SHELL, "env": {"log.level": "5"}}
    assert "log.level=5" in gangly.printed(["/bin/busybox", "env"], **job)


def test_with_no_command_the_entry_point_runs_even_with_no_shell(gangly):
    roles = {
        "plain": {},
        "given": {"args": ["there", "%gang.role%"]},
        "replaced": {"command": ["cat", "mark"]},
        "bare": {"image": NO_SHELL, "args": ["echo", "no shell"]},
    }
    assert sorted(gangly("run", gangly.job(image=GREETER, roles=roles)).stdout.splitlines()) == [
        "[bare-0] no shell",
        "[given-0] hello there given",
        "[plain-0] hello world",
        "[replaced-0] greeter",
    ]


def test_mounts_are_shown_first_and_what_is_written_is_the_submitters(gangly):
    data, fixed = gangly.lab.own_folder("da,ta "), gangly.lab.own_folder("fixed")
    gangly.write("train.sh", "echo trained >model; echo 1 >$GANGLY_CHECKPOINT_DIR/step")
    mounts = [f"{data}:/data", f"{fixed}:/fixed:ro", {"path": "/scratch", "kind": "scratch"}]
    mounts += [
        {"path": "/dev/shm", "kind": "memory", "source": "200Mi"},
        {"path": "/fast", "kind": "memory", "source": "8Mi"},
    ]
    command = (
        "sh /code/train.sh && touch /data/new /scratch/$GANGLY_INDEX && ! touch /fixed/x 2>&- && "
        "echo $PWD $(ls /scratch) $(df -m /dev/shm /fast | awk 'NR > 1 {print $2}')"
    )
    job = {"mounts": mounts, "code": ".", "code_path": "/code", "outputs": ["model"]}
    result = gangly("run", gangly.job(command, worker={"replicas": 2}, **job))
    assert sorted(result.stdout.splitlines()) == [f"[worker-{n}] /code {n} 200 8" for n in (0, 1)]
    before_start = result.stderr.partition("is starting")[0]
    assert f"can read and change {data} at /data" in before_start
    assert f"can read {fixed} at /fixed" in before_start
    run = gangly.status()
    written = (data / "new", Path(run["checkpoint_dir"], "step"), Path(run["folder"], "work/model"))
    assert {path.stat().st_uid for path in written} == {gangly.lab.uid}
    assert Path(run["folder"], "outputs/model").read_text() == "trained\n"


def test_outputs_are_taken_from_the_images_own_folders_when_the_run_fails(gangly):
    command = "mkdir -p out/deep; touch a.pt 'b c.pt' d.txt out/deep/e /tmp/log; exit 3"
    job = gangly.job(command, image=GREETER, outputs=["*.pt", "out", "/tmp/log", "absent"])
    gangly("run", job, code=3)
    run = gangly.status()
    kept = Path(run["folder"], "outputs/worker-0")
    files = sorted(str(path.relative_to(kept)) for path in kept.rglob("*") if path.is_file())
    assert files == ["a.pt", "b c.pt", "log", "out/deep/e"]
    assert run["warnings"] == ["the job wrote no output absent"]


def test_what_setup_installs_is_there_after_a_restart(gangly):
    command = "echo $(cat /tmp/installed); [ $GANGLY_ATTEMPT = 2 ]"
    assert gangly.printed(command, setup="echo once >>/tmp/installed", restarts=1) == ["once"] * 2


def test_init_steps_and_sidecars_have_their_own_images_and_share_the_pod(gangly):
    serve = "trap 'echo bye; exit' TERM; httpd -f -p 127.0.0.1:8080 -h /shared & wait"
    worker = {
        "init": [
            {"name": "greet", "image": GREETER, "args": ["init"]},
            {"name": "fill", "image": GREETER, "command": "cp mark /shared/page"},
        ],
        "sidecars": [{"name": "serve", "image": BUSYBOX, "command": serve}],
        "mounts": [{"path": "/shared", "kind": "memory"}],
    }
    command = "[ ! -e /app ] && until wget -qO- 127.0.0.1:8080/page 2>&-; do sleep 0.1; done"
    assert gangly.printed(command, worker=worker) == ["hello init", "greeter", "bye"]


def test_a_secret_reaches_the_job_and_no_command_line_or_file_but_its_ticket(gangly):
    secret = gangly.env["TOKEN"] = "s3cret-of-this-test"
    command = "echo $TOKEN ${#TOKEN}; exec sleep 600"
    sidecars = [{"name": "side", "image": BUSYBOX, "command": command}]
    run = gangly.detached(gangly.job(command, worker={"sidecars": sidecars}, secrets=["TOKEN"]))
    until(lambda: len(gangly.lines()) == 2)
    assert [line.partition("] ")[2] for line in gangly.lines()] == ["*** 19"] * 2
    command_lines = b"".join(_command_line(process.pid) for process in process_table.entries())
    assert b"--env=TOKEN" in command_lines
    assert secret.encode() not in command_lines
    scratch = Path(gangly.events(run)[0]["scratch"])
    files = [path for top in (gangly.home, scratch) for path in top.rglob("*") if path.is_file()]
    [ticket] = [path for path in files if secret.encode() in path.read_bytes()]
    assert (ticket.parent.name, ticket.stat().st_mode & 0o777) == ("placed", 0o600)
    gangly("cancel", run)
    assert not ticket.exists()


def _command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def test_a_volcano_job_finds_its_peers_by_name_on_their_own_ports(gangly):
    script = """
        hostname >/tmp/index.html; httpd -p 2222 -h /tmp
        [ $GANGLY_ROLE = ps ] && exec sleep 600
        for peer in $(cat /etc/volcano/ps.host) ${VC_PS_HOSTS#*,} lab-ps-0.lab.research.svc; do
          until wget -qO- $peer:2222 2>&-; do sleep 0.1; done
        done
        hostname -f
    """
    container = {"name": "c", "image": BUSYBOX, "command": ["sh", "-c", script]}
    pod = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    done = [{"event": "TaskCompleted", "action": "CompleteJob"}]
    tasks = [
        {"name": "ps", "replicas": 2, "template": pod},
        {"name": "worker", "replicas": 1, "template": pod, "policies": done},
    ]
    job = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "lab"}}
    job["spec"] = {"plugins": {"svc": []}, "tasks": tasks}
    printed = gangly("run", "-", "--rehearse", input=json.dumps(job)).stdout
    assert printed.replace("[worker-0] ", "").split() == [
        *("lab-ps-0", "lab-ps-1", "lab-ps-1", "lab-ps-0", "lab-worker-0.lab")
    ]


def test_a_link_works_from_the_hosts_loopback(gangly):
    command = "echo board $GANGLY_INDEX >/tmp/page; exec httpd -f -p $(hostname -i):6006 -h /tmp"
    links = {"Board": "http://%gang.host.worker.1%:6006/page"}
    gangly.detached(gangly.job(command, worker={"replicas": 2}, links=links))
    url = until(lambda: gangly.status()["links"].get("Board"))
    assert url.startswith("http://127.0.0.1:")
    assert until(lambda: gangly.lab.run("busybox", "wget", "-qO-", url, check=False)) == "board 1\n"
