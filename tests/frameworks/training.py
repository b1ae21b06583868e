"""Holds a gang to what only a connected one can give: the weights of a single process."""

import json

import pytest

from tests.support.lab import equip


def model_of(gangly, *args):
    """Runs a job and reads the model that it kept."""
    run = gangly.json("run", *args)["id"]
    [path] = gangly.json("fetch", run)
    return json.loads((gangly.folder / path).read_text())


def alone(gangly, job="job.yaml", *args):
    model = model_of(gangly, job, "--set", "roles.worker.replicas=1", *args)
    assert model["workers"] == 1
    return model


def assert_same_training(model, reference, workers):
    assert model["workers"] == workers
    assert model["weights"] == pytest.approx(reference["weights"], abs=1e-5)


def assert_example_trains(gangly, environment, example, workers, job="job.yaml"):
    equip(gangly, environment, example)
    model = model_of(gangly, job)
    assert_same_training(model, alone(gangly, job), workers)
    return model
