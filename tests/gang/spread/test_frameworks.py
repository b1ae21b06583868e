"""Real frameworks, across hosts that have no sshd."""

import json
import os
import subprocess

import pytest

from gangly._gang import process_table
from gangly._gang.rules import GangRules
from gangly._gang.spread.reading import files_in
from tests.gang.plans import role
from tests.gang.spread.places import until
from tests.support import REPOSITORY
from tests.support.lab import environment

pytestmark = [pytest.mark.framework, pytest.mark.timeout(300)]

SUMS = """
import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
attempt, first = os.environ["GANGLY_ATTEMPT"], True
while first or attempt != "3":
    total = torch.tensor([dist.get_rank() + 1.0])
    dist.all_reduce(total)
    if first:
        print("rank", dist.get_rank(), "attempt", attempt, "sum", int(total))
    first = False
    time.sleep(0.01)
dist.barrier()
dist.destroy_process_group()
"""
RANKS = """
import os, socket
from mpi4py import MPI
world = MPI.COMM_WORLD
print(world.rank, socket.gethostname(), os.environ["GANGLY_INDEX"], world.allreduce(1), flush=True)
world.barrier()
if world.rank == 1 and os.environ["GANGLY_ATTEMPT"] == os.environ.get("FAIL_IN"):
    os._exit(9)
world.barrier()
"""


@pytest.fixture
def launch(places, network):
    def launch(lab, *roles, **settings):
        size = sum(each.replicas for each in roles)
        network.build(size)
        network.publish(*range(size))
        places.env["PATH"] = f"{environment(lab)}:{os.environ['PATH']}"
        (places.shared / "ranks.py").write_text(RANKS)
        places.launch(*roles, hosts=tuple(network.hosts), **settings)

    return launch


def test_ddp_gives_the_weights_of_a_single_process(places, network, launch):
    command = ("python", str(REPOSITORY / "examples" / "pytorch" / "train.py"))
    worker = role("worker", 2, command)
    values = {"checkpoint_dir": str(places.shared)}
    launch("torch", worker, framework="pytorch", outputs=("model.json",), values=values)
    places.finish()
    model = json.loads(files_in(places.read()[0])[0]["model.json"].data)

    alone = places.folder / "alone"
    alone.mkdir()
    env = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "GANGLY_CHECKPOINT_DIR": str(alone)}
    env.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29500", PATH=places.env["PATH"])
    subprocess.run([*network.prefix(0), *command], cwd=alone, env=env, check=True)
    reference = json.loads((alone / "model.json").read_text())
    assert (model["workers"], reference["workers"]) == (2, 1)
    assert model["weights"] == pytest.approx(reference["weights"], abs=1e-5)


def test_pytorch_survives_a_killed_rank_and_then_the_loss_of_the_first_place(places, launch):
    worker = role("worker", 2, ("python", "-c", SUMS))
    launch("torch", worker, framework="pytorch", rules=GangRules(restarts=1))
    places.await_output("rank 0 attempt 1 sum 3", "rank 1 attempt 1 sum 3")
    process_table.kill(process_table.entry(places.agents[1].events("spawned")[0]["pid"]))
    places.await_output("rank 0 attempt 2 sum 3", "rank 1 attempt 2 sum 3")
    places.agents[0].kill()
    until(lambda: places.agents[1].events("exited")[1:])
    places.start(0)
    places.finish()
    causes = [event["cause"] for event in places.events("restarting")]
    assert [(c["event"], c["index"]) for c in causes] == [
        ("replica_failed", 1),
        ("replica_evicted", 0),
    ]
    assert "rank 1 attempt 3 sum 3" in places.output()


def test_an_mpi_launcher_starts_ranks_in_the_other_places(places, launch):
    launcher = role("launcher", 1, "mpirun python $SHARED/ranks.py")
    launch("science", launcher, role("worker", 2, None, processes=2), framework="mpi")
    places.finish()
    # Lines of different ranks may be mixed, as mpirun passes them on.
    output = " ".join(places.output())
    assert (output.count("node1"), output.count("node2"), output.count("node0")) == (2, 2, 0)


def test_mpi_ranks_need_no_launcher_and_restart_together(places, launch):
    worker = role("worker", 3, "exec python $SHARED/ranks.py", env={"FAIL_IN": "1"})
    launch("science", worker, framework="mpi", rules=GangRules(restarts=1))
    places.finish()
    assert all(places.output().count(f"{n} node{n} {n} 3") == 2 for n in range(3))
    assert places.agents[1].events("exited")[0]["exit_code"] == 9
