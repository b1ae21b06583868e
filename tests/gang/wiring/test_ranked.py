"""The frameworks in which every process is a rank. tests/frameworks runs them for real."""

import json

import pytest

from gangly._gang.plan import EnginePlan
from gangly._gang.wiring import shapes
from tests.gang.plans import column, layout, role, spawns


class TestPyTorch:
    def test_one_process_per_gpu_with_the_master_first(self):
        gang = layout(role(gpus=2), role("master", gpus=1), framework="pytorch", attempt=3)
        assert list(spawns(gang)) == ["worker-0/0", "worker-0/1", "master-0"]
        assert column(gang, "RANK") == ["1", "2", "0"]
        assert column(gang, "LOCAL_RANK") == ["0", "1", "0"]
        assert column(gang, "GROUP_RANK") == ["1", "1", "0"]
        assert column(gang, "LOCAL_WORLD_SIZE") == ["2", "2", "1"]
        assert set(column(gang, "WORLD_SIZE")) == {"3"}
        assert set(column(gang, "TORCHELASTIC_RESTART_COUNT")) == {"2"}
        assert set(column(gang, "TORCHELASTIC_USE_AGENT_STORE")) == {None}

    @pytest.mark.parametrize(
        "command",
        [
            "torchrun train.py",
            "cd src && uv run /opt/bin/torchrun train.py",
            ("python", "-m", "torch.distributed.run", "train.py"),
            ("bash", "-c", "accelerate launch train.py"),
        ],
    )
    def test_a_launcher_runs_once_and_is_told_the_rest(self, command):
        gang = layout(role(replicas=2, gpus=4, command=command), framework="pytorch")
        assert column(gang, "PET_NODE_RANK") == ["0", "1"]
        assert column(gang, "PET_NPROC_PER_NODE") == ["4", "4"]
        assert column(gang, "PET_NNODES") == ["2", "2"]

    def test_a_service_is_no_rank(self):
        gang = layout(role("board", service=True), role(replicas=2), framework="pytorch")
        assert column(gang, "WORLD_SIZE") == [None, "2", "2"]

    @pytest.mark.parametrize(
        ("worker", "inherited", "threads"),
        [
            (role(), {}, None),
            (role(replicas=2), {}, "1"),
            (role(processes=2, cpu=8), {}, "4"),
            (role(replicas=2), {"OMP_NUM_THREADS": "3"}, "3"),
        ],
    )
    def test_threads(self, worker, inherited, threads):
        gang = layout(worker, framework="pytorch", inherited=inherited)
        assert set(column(gang, "OMP_NUM_THREADS")) == {threads}


class TestTensorFlow:
    def test_every_task_has_the_same_cluster_and_a_port_of_its_own(self):
        roles = role("main"), role(replicas=2), role("ps", command=None), role("tb", service=True)
        *configs, board = column(layout(*roles, framework="tensorflow"), "TF_CONFIG")
        cluster = {
            "chief": ["127.0.0.1:12222"],
            "worker": ["127.0.0.1:12322", "127.0.0.1:12422"],
            "ps": ["127.0.0.1:12522"],
        }
        tasks = [("chief", 0), ("worker", 0), ("worker", 1), ("ps", 0)]
        assert [json.loads(config) for config in configs] == [
            {"cluster": cluster, "task": {"type": kind, "index": index}, "environment": "cloud"}
            for kind, index in tasks
        ]
        assert board is None

    def test_two_roles_can_be_one_task_type(self):
        gang = layout(role("main", part="worker"), role(replicas=2), framework="tensorflow")
        assert [json.loads(text)["task"]["index"] for text in column(gang, "TF_CONFIG")] == [
            0,
            1,
            2,
        ]


def test_horovod_cross_ranks_count_the_replicas_that_have_that_local_rank():
    gang = layout(role("main", processes=1), role(replicas=2, gpus=2), framework="horovod")
    assert column(gang, "HOROVOD_RANK") == ["0", "1", "2", "3", "4"]
    assert column(gang, "HOROVOD_CROSS_RANK") == ["0", "1", "0", "2", "1"]
    assert column(gang, "HOROVOD_CROSS_SIZE") == ["3", "3", "2", "3", "2"]


def test_a_jax_process_gets_all_of_its_replicas_gpus():
    gang = layout(role(replicas=2, gpus=2), framework="jax", gpus=tuple("abcd"))
    assert column(gang, "JAX_LOCAL_DEVICE_IDS") == ["0,1", "0,1"]
    assert column(gang, "JAX_PROCESS_ID") == ["0", "1"]


def test_a_command_that_calls_mpirun_runs_once_and_ends_the_job():
    gang = layout(role(replicas=3, command="mpirun python train.py"), framework="mpi")
    assert list(spawns(gang)) == ["worker-0"]
    assert [policy.events for policy in shapes(gang.plan)[0].rules.policies] == [
        ("leader_succeeded",)
    ]


class TestLauncher:
    SCRIPT = role("launcher", command=("./start.sh",), part="master")
    MPIRUN = role("launcher", command="mpirun train", env={"NVIDIA_VISIBLE_DEVICES": ""})

    @pytest.mark.parametrize(
        "workers",
        [
            {"command": "serve", "service": True},
            {"command": ("sh", "-c", "prepare; sleep infinity")},
            {"command": "serve", "service": True, "replicas": 0},
        ],
    )
    def test_a_script_may_hide_mpirun_beside_workers_that_only_wait(self, workers):
        worker = role(**{"replicas": 2, "part": "worker", "processes": 3, **workers})
        started = spawns(layout(self.SCRIPT, worker, framework="mpi"))
        assert list(started) == ["launcher-0", "worker-0", "worker-1"][: 1 + worker.replicas]
        assert started["launcher-0"].argv == ("./start.sh",)

    def test_a_service_that_takes_no_part_leaves_the_others_ranks(self):
        board = role("board", command="sleep infinity", service=True)
        assert "worker-0/mpirun" in spawns(layout(role(replicas=2), board, framework="mpi"))

    @pytest.mark.parametrize("framework", ["mpi", "horovod", None])
    def test_it_hands_the_workers_gpus_to_its_ranks(self, framework):
        roles = self.MPIRUN, role("board", gpus=1, part="none"), role("worker", 2, None, gpus=2)
        gang = layout(*roles, framework=framework, gpus=tuple("xabcd"))
        assert column(gang, "CUDA_VISIBLE_DEVICES") == ["a,b,c,d", "x"]

    def test_and_those_of_its_own_role(self):
        gang = layout(role("a", 2, "mpirun train", gpus=1), framework="mpi", gpus=("a", "b"))
        assert column(gang, "CUDA_VISIBLE_DEVICES") == ["b,a"]

    def test_in_containers_it_has_no_setting_to_hand_on(self):
        roles = self.MPIRUN, role("worker", 1, None, gpus=1)
        gang = layout(*roles, framework="mpi", gpus=("a",), engine=EnginePlan("docker", "docker"))
        assert column(gang, "CUDA_VISIBLE_DEVICES") == [None]
