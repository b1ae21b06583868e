"""An ADS script finds here what it relies on."""

import json
import os

import pytest
import yaml

from tests.support import REPOSITORY
from tests.support.waiting import until

REPORTS = "import json, os, sys; print(json.dumps({'argv': sys.argv[1:], **os.environ}))"


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.fixture
def write(gangly):
    def write(script, cluster=(), runtime=()):
        job = yaml.safe_load((REPOSITORY / "examples/pytorch/ads.yaml").read_text())
        job["spec"]["cluster"]["spec"].update(cluster)
        job["spec"]["runtime"]["spec"].update({"args": [], **dict(runtime)})
        gangly.write("job/train.py", script)
        return gangly.write("job/ads.yaml", yaml.safe_dump(job))

    return write


def seen_by(gangly, role, index=0):
    return json.loads(gangly("logs", "--raw", "last", "--role", role, "--index", index).stdout)


def test_it_is_refused_as_it_stands_and_b_local_rehearses(gangly, write):
    path = write("print('ran')")
    assert "--rehearse" in gangly("run", "-f", path, code=125).stderr
    assert gangly("run", "-f", path, "-b", "local").stdout.count("ran") == 3


def test_variables_arguments_and_precedence(gangly, write):
    cluster = {
        "config": {"env": variables(A="cluster", B="cluster", C="cluster")},
        "worker": {"replicas": 9, "config": {"env": variables(C="role")}},
    }
    runtime = {"args": ["--lr 1", 5], "env": variables(B="runtime", C="runtime")}
    gangly("run", write(REPORTS, cluster, runtime), "--rehearse")
    main, worker = seen_by(gangly, "main"), seen_by(gangly, "worker", 1)
    names = ("argv", "A", "B", "C", "OCI__MODE", "RANK", "OCI__WORKER_COUNT")
    assert [main[n] for n in names] == [
        ["--lr", "1", "5"],
        "cluster",
        "runtime",
        "runtime",
        "MAIN",
        "0",
        "4",
    ]
    assert [worker[n] for n in names][3:] == ["role", "WORKER", "2", "4"]
    assert os.path.isdir(main["OCI__WORK_DIR"])
    assert main["GANGLY_CHECKPOINT_DIR"].startswith(main["OCI__WORK_DIR"])


def test_a_local_work_dir_counts_from_the_file(gangly, write):
    script = "import os; open(os.environ['OCI__WORK_DIR'] + '/kept', 'w')"
    gangly("run", write(script, {"workDir": "results"}), "--rehearse")
    assert (gangly.folder / "job/results/kept").exists()


def test_artifacts_are_copied_out_while_it_runs_and_at_exit(gangly, write):
    script = f"""
        import os, pathlib, time
        folder = pathlib.Path(os.environ["OCI__SYNC_DIR"])
        (folder / "early").touch()
        while not os.path.exists({str(gangly.folder / "go")!r}):
            time.sleep(0.01)
        (folder / "late").touch()
    """
    env = variables(SYNC_ARTIFACTS=1, SYNC_SLEEP=1, WORKSPACE="bucket", WORKSPACE_PREFIX="p")
    run = gangly.detached(write(script, {"config": {"env": env}}), "--rehearse")
    until(lambda: len(gangly.json("fetch", run, "-o", "out")) == 3)
    gangly.write("go", "")
    gangly("wait", run)
    assert "out/worker-1/late" in gangly.json("fetch", run, "-o", "out")


def test_an_at_image_comes_from_the_flag(gangly, write):
    path = write("", {"image": "@image"})
    assert "--image" in gangly("run", path, "--rehearse", "--dry-run").stderr
    assert (
        "image mine:1" in gangly("run", path, "--rehearse", "--dry-run", "--image", "mine:1").stderr
    )


def test_a_missing_entry_point_starts_nothing(gangly, write):
    said = gangly(
        "run", write("", runtime={"entryPoint": "typo.py"}), "--rehearse", code=125
    ).stderr
    assert "typo.py is not among the job's code" in said
    assert gangly.json("ls") == []
