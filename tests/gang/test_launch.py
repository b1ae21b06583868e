import pytest

from gangly._gang.plan import CompanionPlan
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


def test_setup_then_init_steps_then_sidecars_then_the_command():
    init, sidecar = CompanionPlan("fetch", ("a",), env={"X": "own"}), CompanionPlan("proxy", "b")
    worker = role(env={"X": "role"}, init=(init,), sidecars=(sidecar,))
    started = spawns(layout(worker, setup="pip install x")).values()
    assert [(spawn.kind, spawn.argv[-1], spawn.env["X"]) for spawn in started] == [
        ("setup", "pip install x", "role"),
        ("gate", "a", "own"),
        ("helper", "b", "role"),
        ("main", "python train.py", "role"),
    ]
