"""What `convert` writes trains the same model as the file that it came from."""

import json
import tempfile

import pytest
import yaml

from tests.frameworks.training import alone, assert_same_training
from tests.support.lab import equip

pytestmark = [pytest.mark.framework, pytest.mark.timeout(600)]


def model_after_converting(gangly, job, kind):
    manifest = gangly("convert", job, "--to", kind).stdout
    assert "%gang." not in manifest
    # A manifest ships no code and collects no outputs, so it works in the project's folder.
    gangly("run", "--no-container", gangly.write(f"{kind}.yaml", manifest))
    model = gangly.folder / "model.json"
    result = json.loads(model.read_text())
    model.unlink()
    return result


def test_ddp_learns_what_a_single_process_does(gangly):
    equip(gangly, "torch", "pytorch")
    reference = alone(gangly, "job.yaml", "--no-container")
    # A JobSet and a Job read as no framework: only the manifest's own variables connect them.
    for kind in ("pytorchjob", "jobset", "job"):
        assert_same_training(model_after_converting(gangly, "job.yaml", kind), reference, 3)


def test_several_ranks_in_a_pod_are_started_by_torchrun(gangly):
    equip(gangly, "torch", "pytorch")
    job = (gangly.folder / "job.yaml").read_text()
    gangly.write("two.yaml", job.replace("replicas: 3", "replicas: 2\n    processes: 2"))
    model = model_after_converting(gangly, "two.yaml", "volcano")
    assert_same_training(model, alone(gangly, "job.yaml", "--no-container"), 4)


def test_variables_live_on_the_parameter_server(gangly):
    equip(gangly, "tensorflow", "tensorflow")
    reference = alone(gangly, "parameter_server.yaml", "--no-container")
    for kind in ("tfjob", "volcano"):
        model = model_after_converting(gangly, "parameter_server.yaml", kind)
        assert_same_training(model, reference, 2)
        assert {device.split("/")[1] for device in model["variable_devices"]} == {"job:ps"}


def test_mpi_ranks_are_started_by_a_launcher(gangly):
    equip(gangly, "science", "mpi")
    model = model_after_converting(gangly, "job.yaml", "mpijob")
    assert_same_training(model, alone(gangly, "job.yaml", "--no-container"), 3)


def test_ray_takes_its_token_from_a_secret(gangly):
    equip(gangly, "science", "ray")
    gangly.env["RAY_AUTH_TOKEN"] = "0123456789abcdef" * 4
    job = yaml.safe_load((gangly.folder / "job.yaml").read_text())
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket's path
        # Pods have folders and ports of their own, which replicas on one host do not.
        own = [f"--temp-dir={folder}/%gang.rank%", "--dashboard-agent-listen-port=0"]
        for role in job["roles"].values():
            role["options"] = [*own, "--min-worker-port=0", "--max-worker-port=0"]
        gangly.write("apart.yaml", json.dumps(job))
        model = model_after_converting(gangly, "apart.yaml", "jobset")
    assert (model["workers"], model["loss"] < 0.5) == (2, True)


def test_dask_gets_its_scheduler_and_workers(gangly):
    equip(gangly, "science", "dask")
    gangly.write("plain.yaml", (gangly.folder / "job.yaml").read_text().replace("tls: true", ""))
    model = model_after_converting(gangly, "plain.yaml", "jobset")
    assert_same_training(model, alone(gangly, "plain.yaml", "--no-container"), 2)
