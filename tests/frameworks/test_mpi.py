import json

import pytest

from tests.frameworks.training import assert_example_trains, assert_same_training, model_of
from tests.support.lab import equip

pytestmark = [pytest.mark.framework, pytest.mark.timeout(300)]

RANKS = ("run", "-n", 3, "--framework", "mpi", "--", "python", "-m", "mpi4py", "rank.py")


def test_with_no_launcher_with_mpirun_and_from_a_volcano_job(gangly):
    model = assert_example_trains(gangly, "science", "mpi", workers=3)
    launched = model_of(gangly, "job.yaml", "--set", "roles.worker.command=mpirun python train.py")
    assert_same_training(launched, model, 3)

    def task(name, replicas, script, **more):
        container = {"name": name, "image": "example.org/mpi", "command": ["sh", "-c", script]}
        pod = {"restartPolicy": "OnFailure", "containers": [container]}
        return {"name": name, "replicas": replicas, "template": {"spec": pod}, **more}

    done = [{"event": "TaskCompleted", "action": "CompleteJob"}]
    tasks = [
        task("master", 1, "mpiexec --host $MPI_HOST -np 2 python train.py", policies=done),
        task("worker", 2, "mkdir -p /var/run/sshd; /usr/sbin/sshd -D"),
    ]
    job = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "mpi"}}
    gangly.write(
        "volcano.json", json.dumps({**job, "spec": {"plugins": {"mpi": []}, "tasks": tasks}})
    )
    args = ("--rehearse", "--code", ".", "--set", "outputs=[model.json]")
    assert_same_training(model_of(gangly, "volcano.json", *args), model, 2)


def test_each_rank_is_its_own_replica_with_its_own_output_and_blame(gangly):
    equip(gangly, "science")
    gangly.write(
        "rank.py",
        """
        import os
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        print(world.rank, os.environ["GANGLY_INDEX"], world.allreduce(world.rank))
        world.barrier()
        if world.rank == 2:
            os._exit(9)
        world.barrier()
        """,
    )
    result = gangly(*RANKS, code=9)
    assert {f"[worker-{n}] {n} {n} 3" for n in range(3)} <= set(result.stdout.splitlines())
    assert "worker-2 failed first" in result.stderr
