"""Kubeflow's files train the model that a single process does."""

import pytest

from tests.formats.samples import edited
from tests.frameworks.training import alone, assert_same_training, model_of
from tests.support.lab import equip

pytestmark = [pytest.mark.framework, pytest.mark.timeout(600)]


def trained(gangly, file, changes=None):
    if changes:
        file = gangly.write("changed.yaml", edited((gangly.folder / file).read_text(), changes))
    options = ("--rehearse", "--no-container", "--code", ".", "--set", "outputs=[model.json]")
    return model_of(gangly, file, *options)


def test_a_pytorchjob_plain_through_torchrun_and_elastic(gangly):
    equip(gangly, "torch", "pytorch")
    reference = alone(gangly)
    assert_same_training(trained(gangly, "pytorchjob.yaml"), reference, 3)

    master, worker = (f"spec.pytorchReplicaSpecs.{name}" for name in ("Master", "Worker"))
    torchrun = {f"{worker}.template.spec.containers.0.command": ["torchrun", "train.py"]}
    two_by_two = torchrun | {f"{worker}.replicas": 1, "spec.nprocPerNode": "2"}
    assert_same_training(trained(gangly, "pytorchjob.yaml", two_by_two), reference, 4)

    elastic = torchrun | {master: None, "spec.elasticPolicy": {"rdzvBackend": "c10d"}}
    assert_same_training(trained(gangly, "pytorchjob.yaml", elastic), reference, 2)


def test_a_tfjob_with_a_parameter_server(gangly):
    equip(gangly, "tensorflow", "tensorflow")
    model = trained(gangly, "tfjob.yaml")
    assert_same_training(model, alone(gangly, "parameter_server.yaml"), 2)
    assert {device.split("/")[1] for device in model["variable_devices"]} == {"job:ps"}


def test_an_mpijob_has_a_rank_in_each_slot(gangly):
    equip(gangly, "science", "mpi")
    reference = alone(gangly)
    assert_same_training(trained(gangly, "mpijob.yaml"), reference, 4)

    works_too = {"spec.slotsPerWorker": 1, "spec.runLauncherAsWorker": True}
    assert_same_training(trained(gangly, "mpijob.yaml", works_too), reference, 3)

    sleeping = {
        "apiVersion": "kubeflow.org/v1",
        "spec.launcherCreationPolicy": None,
        "spec.slotsPerWorker": 1,
        "spec.mpiReplicaSpecs.Worker.template.spec.containers.0.command": ["sleep", "infinity"],
    }
    assert_same_training(trained(gangly, "mpijob.yaml", sleeping), reference, 2)
