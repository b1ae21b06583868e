"""Real trainings, and a real TensorBoard, started by Submarine's flags."""

import json
import subprocess

import pytest

from tests.frameworks.training import assert_same_training
from tests.support import missing
from tests.support.command import EXECUTABLE
from tests.support.lab import closed_network, environment, equip

pytestmark = [pytest.mark.framework, pytest.mark.timeout(300)]

JOB_RUN = ("submarine", "job", "run", "--name", "fit", "--no-container")

# Each worker has the data for one weight only, so no fewer than all of them can fit the model.
BETWEEN_GRAPHS = """
    import json, os, sys, time
    import tensorflow.compat.v1 as tf

    tf.disable_eager_execution()
    config = json.loads(os.environ["TF_CONFIG"])
    kind, index = config["task"]["type"], config["task"]["index"]
    server = tf.train.Server(tf.train.ClusterSpec(config["cluster"]), kind, index)
    if kind == "ps":
        server.join()
    mine = 0 if kind == "master" else index + 1
    with tf.device(tf.train.replica_device_setter(1, worker_device=f"/job:{kind}/task:{index}")):
        weights = [tf.Variable(0.0) for _ in range(3)]
        finished = tf.Variable(0)
        step = tf.train.GradientDescentOptimizer(0.1).minimize((weights[mine] - mine - 1) ** 2)
        finish = finished.assign_add(1, use_locking=True)
    manager = tf.train.SessionManager(
        ready_op=tf.report_uninitialized_variables(), recovery_wait_secs=0.1
    )
    if kind == "master":
        session = manager.prepare_session(server.target, tf.global_variables_initializer())
    else:
        session = manager.wait_for_session(server.target)
    for _ in range(60):
        session.run(step)
    session.run(finish)
    if kind != "master":
        server.join()
    while session.run(finished) < 3:
        time.sleep(0.05)
    with open(sys.argv[2], "w") as out:
        fitted = [float(weight) for weight in session.run(weights)]
        json.dump({"weights": fitted, "device": weights[0].device}, out)
"""


def trained(gangly, script, workers, *flags):
    command = f"python {script} --out %saved_model_path%/model.json"
    sizes = ("--num_workers", workers, "--worker_launch_cmd", command)
    places = ("--localization", f"{script}:.", "--checkpoint_path", f"with-{workers}")
    gangly(*JOB_RUN, *sizes, *places, *flags, "--wait_job_finish")
    return json.loads((gangly.folder / f"with-{workers}/model.json").read_text())


def test_tensorflow_1_code_trains_with_a_master_and_a_parameter_server(gangly):
    equip(gangly, "tensorflow")
    gangly.write("fit.py", BETWEEN_GRAPHS)
    model = trained(gangly, "fit.py", 3, "--num_ps", 1, "--ps_launch_cmd", "python fit.py")
    assert model["weights"] == pytest.approx([1, 2, 3], abs=1e-3)
    assert model["device"] == "/job:ps/task:0"


def test_tensorflow_2_trains_once_the_master_is_called_chief(gangly):
    equip(gangly, "tensorflow", "tensorflow")
    script = "parameter_server.py"
    server = ("--num_ps", 1, "--ps_launch_cmd", f"python {script}")
    model = trained(gangly, script, 3, *server, "--set", "roles.worker.part=chief")
    assert model["workers"] == 2  # Submarine counts the chief among its workers
    assert model["loss"] < 0.5
    assert {device.split("/")[1] for device in model["variable_devices"]} == {"job:ps"}


def test_pytorch_workers_train_together(gangly):
    equip(gangly, "torch", "pytorch")
    model, reference = (trained(gangly, "train.py", n, "--framework", "pytorch") for n in (3, 1))
    assert_same_training(model, reference, 3)


def test_tensorboard_serves_the_checkpoints_until_the_master_is_done(gangly):
    folder = environment("tensorflow")
    if subprocess.run([folder / "python", "-c", "import tensorboard"]).returncode:
        missing("needs tensorboard in the tensorflow environment")
    gangly.put_on_path(folder)
    gangly.prefix = closed_network()
    gangly.write(
        "watch.py",
        """
        import contextlib, json, subprocess, sys, time, urllib.request
        from tensorboard.summary import Writer

        writer = Writer(sys.argv[1] + "/first")
        writer.add_scalar("loss", 0.5, step=1)
        writer.close()
        show = [sys.argv[2], "submarine", "job", "show", "--name", "fit", "--json"]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        runs = []
        while not runs:
            time.sleep(0.2)
            link = json.loads(subprocess.check_output(show))["links"]["TensorBoard"]
            if link.startswith("http://127."):
                with contextlib.suppress(OSError):
                    runs = json.load(direct.open(link + "/data/runs"))
        print("serves", runs)
        """,
    )
    command = f"python watch.py %checkpoint_path% {EXECUTABLE}"
    board = ("--tensorboard", "--tensorboard_resources", "memory=1G")
    said = gangly(*JOB_RUN, "--worker_launch_cmd", command, *board, "--wait_job_finish").stdout
    assert "serves ['first']" in said
    assert [replica["stopped"] for replica in gangly.status()["replicas"]] == [False, True]
