import pytest

from gangly._gang.plan import CompanionPlan
from gangly._gang.visibility import CUDA, NVIDIA
from tests.gang.plans import column, layout, role, spawns


@pytest.mark.parametrize(
    ("fact", "values"),
    [
        ("%gang.role%-%gang.index%", ["main-0", "gpu-2-0", "gpu-2-1"]),
        ("%gang.rank%/%gang.size%", ["0/3", "1/3", "2/3"]),
        ("%gang.index+1% %gang.size*2% %gang.size-1%", ["1 6 2", "1 6 2", "2 6 2"]),
        ("%gang.replicas.gpu-2% %gang.replicas.gpu-2+1%", ["2 3"] * 3),
        ("%gang.replicas.ps% %gang.replicas.ps+1%", ["0 1"] * 3),
        ("%gang.host.gpu-2.1%:%gang.port.80%", ["127.0.0.1:10080"] * 3),
        ("%gang.hosts.gpu-2%", ["127.0.0.1,127.0.0.1"] * 3),
        ("%gang.hostlines.gpu-2%", ["127.0.0.1\n127.0.0.1"] * 3),
        ("%gang.hostfile.gpu-2%", ["127.0.0.1 slots=2\n"] * 3),
        ("%gang.host.main.1% %gang.nope%", ["%gang.host.main.1% %gang.nope%"] * 3),
        ("%gang.rank/2%.%gang.rank_mod2% %gang.rank+1/2*10%", ["0.0 0", "0.1 10", "1.0 10"]),
        ("%gang.replicas.gpu-2+1/2% %gang.replicas.ps+3_mod2%", ["1 1"] * 3),
        ("%gang.rank-1/2% %gang.rank-1_mod2%", ["0 -1", "0 0", "0 1"]),
        ("%gang.rank/0% %gang.role/2% %d/%gang.size%", ["%gang.rank/0% %gang.role/2% %d/3"] * 3),
        ("%own%", ["/roots/main-0/x", "/roots/gpu-2-0/x", "/roots/gpu-2-1/x"]),
    ],
)
def test_facts(fact, values):
    env = {"X": fact}
    gang = layout(role("main", env=env), role("gpu-2", 2, env=env), values={"own": "%gang.root%/x"})
    assert column(gang, "X") == values


def test_the_job_beats_its_framework_which_beats_the_submitter_but_gangly_beats_all():
    inherited = {"RANK": "old", "WORLD_SIZE": "old", "KEPT": "old", "GANGLY_ROLE": "old"}
    worker = role(env={"WORLD_SIZE": "job", "GANGLY_ROLE": "job"})
    env = spawns(layout(worker, framework="pytorch", inherited=inherited))["worker-0"].env
    assert [env[name] for name in inherited] == ["0", "job", "old", "worker"]


def test_each_replica_sees_only_its_own_gpus():
    gang = layout(role("ps"), role(replicas=2, gpus=2), gpus=("a", "b", "c", "d"))
    assert column(gang, "CUDA_VISIBLE_DEVICES") == ["", "a,b", "c,d"]


@pytest.mark.parametrize(
    ("env", "seen"),
    [
        ({CUDA: "1"}, ["", "b", "d"]),
        ({CUDA: "1, 0,1,"}, ["", "b,a", "d,c"]),
        ({CUDA: "%gang.index%"}, ["", "a", "d"]),
        ({CUDA: "-1"}, ["", "", ""]),
        ({CUDA: "0,2"}, ["", "a,b", "c,d"]),
        ({CUDA: "d"}, ["", "a,b", "c,d"]),
        ({NVIDIA: "all"}, ["", "a,b", "c,d"]),
        ({NVIDIA: "1", CUDA: "0"}, ["", "b", "d"]),
    ],
)
def test_a_job_can_only_choose_among_its_own_gpus(env, seen):
    gang = layout(role("ps", env=env), role(replicas=2, gpus=2, env=env), gpus=tuple("abcd"))
    assert column(gang, CUDA) == seen
    assert column(gang, NVIDIA) == [ids or "void" if NVIDIA in env else None for ids in seen]


def test_setup_then_init_steps_then_sidecars_then_the_command():
    init, sidecar = CompanionPlan("fetch", ("a",), env={"X": "own"}), CompanionPlan("proxy", "b")
    worker = role(env={"X": "role"}, init=(init,), sidecars=(sidecar,))
    started = spawns(layout(worker, setup="pip install x")).values()
    assert [(spawn.kind, spawn.argv[-1], spawn.env["X"]) for spawn in started] == [
        ("setup", "pip install x", "role"),
        ("init", "a", "own"),
        ("helper", "b", "role"),
        ("main", "python train.py", "role"),
    ]
