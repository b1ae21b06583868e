import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from tests.frameworks.training import alone, assert_same_training, model_of
from tests.support.command import Gangly
from tests.support.lab import equip
from tests.support.waiting import until

pytestmark = [pytest.mark.framework, pytest.mark.timeout(300)]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    gangly = Gangly(tmp_path_factory.mktemp("alone"))
    equip(gangly, "torch", "pytorch")
    return alone(gangly)


@pytest.fixture(autouse=True)
def torch(gangly):
    equip(gangly, "torch", "pytorch")


@pytest.mark.parametrize(
    "args",
    [
        ["job.yaml"],
        ["ads.yaml", "--rehearse"],
        ["volcano.yaml", "--rehearse", "--code", ".", "--set", "outputs=[model.json]"],
    ],
    ids=lambda args: args[0],
)
def test_one_script_from_three_dialects(gangly, reference, args):
    assert_same_training(model_of(gangly, *args), reference, 3)


@pytest.mark.parametrize("command", ["python train.py", "torchrun train.py"])
def test_two_processes_in_each_of_two_replicas(gangly, reference, command):
    settings = ("replicas=2", "processes=2", f"command={command}")
    args = [word for setting in settings for word in ("--set", f"roles.worker.{setting}")]
    assert_same_training(model_of(gangly, "job.yaml", *args), reference, 4)


def test_we_set_what_torchrun_sets(gangly):
    def variables(text):
        return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)

    torchrun = [*gangly.prefix, "torchrun", "--no-python", "env"]
    theirs = variables(subprocess.check_output(torchrun, env=gangly.env, text=True))
    gangly("run", "--framework", "pytorch", "--", "env")
    ours = variables(gangly("logs", "--raw", "last").stdout)
    added = {name for name in theirs if re.match("TORCH|MASTER|ROLE|GROUP|LOCAL_|RANK|WORLD", name)}
    varying = {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_ERROR_FILE"}
    assert added - set(ours) == {"TORCHELASTIC_USE_AGENT_STORE"}
    assert {name for name in added & set(ours) if ours[name] != theirs[name]} <= varying


def test_a_killed_rank_restarts_the_gang_which_resumes_from_its_checkpoint(gangly, reference):
    # Rank 0 stalls after its second checkpoint, so the kill always lands in mid-training.
    script = gangly.folder / "train.py"
    saved = '    print(f"saved step {step}", flush=True)\n'
    stall = (
        "    if step == 20 and os.environ['GANGLY_ATTEMPT'] == '1': __import__('time').sleep(600)\n"
    )
    script.write_text(script.read_text().replace(saved, saved + stall))
    run = gangly.detached("job.yaml")
    until(lambda: "[worker-0] saved step 20" in gangly.lines(run), 200)
    os.kill(
        int(re.search(r"rank 1 of 3, pid (\d+)", gangly("logs", run).stdout)[1]), signal.SIGKILL
    )

    status = gangly.json("wait", run)
    assert status["attempt"] == 2
    assert [status["failures"][0][key] for key in ("index", "exit_code")] == [1, 137]
    assert "[worker-0] resumed from step 20" in gangly.lines(run, "--attempt", 2)
    [path] = gangly.json("fetch", run)
    assert_same_training(json.loads((gangly.folder / path).read_text()), reference, 3)


def test_oracles_own_file_rehearses_and_what_it_wrote_outlives_rm(gangly, shared):
    shutil.copy(shared / "corpus/jobs/ads-07.yaml", gangly.folder)
    gangly.write(
        "train.py",
        """
        import argparse, os, pathlib, torch, torch.distributed as dist
        parser = argparse.ArgumentParser()
        for flag in ("--data-dir", "--output-dir", "--backend", "--timeout"):
            parser.add_argument(flag, required=True)
        args = parser.parse_args()
        dist.init_process_group(args.backend)
        total = torch.tensor(dist.get_rank() + 1)
        dist.all_reduce(total)
        if os.environ["OCI__MODE"] == "MAIN":
            for folder in (args.output_dir, os.environ["OCI__WORK_DIR"], "."):
                os.makedirs(folder, exist_ok=True)
                pathlib.Path(folder, "total").write_text(str(total.item()))
        dist.destroy_process_group()
        """,
    )
    gangly("run", "ads-07.yaml", "--rehearse")
    gangly("rm", "last")
    assert [path.read_text() for path in gangly.home.rglob("total")] == ["10"] * 3
