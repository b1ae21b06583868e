import pytest

from tests.frameworks.training import assert_example_trains

pytestmark = [pytest.mark.framework, pytest.mark.timeout(300)]


@pytest.mark.parametrize(
    ("environment", "example", "workers"),
    [
        ("tensorflow", "tensorflow", 2),
        ("horovod", "horovod", 3),
        ("science", "jax", 3),
        ("science", "ray", 2),
    ],
)
def test_a_gang_learns_what_a_single_process_does(gangly, environment, example, workers):
    assert assert_example_trains(gangly, environment, example, workers)["loss"] < 0.5


def test_tensorflows_variables_live_on_its_parameter_server(gangly):
    model = assert_example_trains(gangly, "tensorflow", "tensorflow", 2, "parameter_server.yaml")
    assert {device.split("/")[1] for device in model["variable_devices"]} == {"job:ps"}
