import pytest

from tests.support.workstation import Workstation


@pytest.fixture
def machine(tmp_path, gangly):
    machine = Workstation(tmp_path)
    machine.seat(gangly)
    return machine
