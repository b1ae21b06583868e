import pytest

from gangly._gang.wiring import shapes
from tests.gang.plans import layout, role, spawns

IDLE = {"command": None}


@pytest.mark.parametrize(
    ("roles", "labels", "joined"),
    [
        (
            [role("main"), role(replicas=2, **IDLE)],
            ["main-0/scheduler", "main-0/join", "main-0", "worker-0", "worker-1"],
            "2",
        ),
        (
            [role(replicas=2)],
            ["worker-0/scheduler", "worker-0/worker", "worker-0/join", "worker-0", "worker-1"],
            "2",
        ),
        (
            [role("scheduler", **IDLE), role(processes=3, **IDLE), role("client")],
            ["scheduler-0", "worker-0", "client-0/join", "client-0"],
            "3",
        ),
    ],
)
def test_dask_runs_the_script_once_after_its_workers_have_joined(roles, labels, joined):
    started = spawns(layout(*roles, framework="dask"))
    assert list(started) == labels
    assert [spawn.argv[-1] for spawn in started.values() if spawn.kind == "gate"] == [joined]
    assert sum(spawn.argv[-1] == "python train.py" for spawn in started.values()) == 1


def test_each_role_passes_its_options_to_its_own_server():
    main, worker = role("main", options=("--a",)), role(options=("--nworkers", "2"), **IDLE)
    started = spawns(layout(main, worker, framework="dask"))
    assert started["main-0/scheduler"].argv[-1] == "--a"
    assert started["worker-0"].argv[-2:] == ("--nworkers", "2")
    assert started["main-0/join"].argv[-1] == "2"


def test_servers_use_the_interpreter_that_the_script_names():
    gang = layout(role("main", command="/env/bin/python3 x.py"), role(**IDLE), framework="dask")
    assert spawns(gang)["worker-0"].argv[0] == "/env/bin/python3"


def test_a_role_with_no_command_is_a_service():
    plan = layout(role("main"), role(**IDLE), framework="ray").plan
    assert [shape.service for shape in shapes(plan)] == [False, True]


def test_rays_token_is_in_no_command_line():
    started = spawns(layout(role("main"), role(**IDLE), framework="ray")).values()
    assert {spawn.env["RAY_AUTH_TOKEN"] for spawn in started} == {"token"}
    assert not any("token" in word for spawn in started for word in spawn.argv)
