"""The real bindings, over a stand-in library."""

import getpass
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from gangly import GanglyError
from gangly._client.inventory import gpu_configuration
from gangly._gpus.local import Survey, survey
from gangly._model.gpu import MigDevice
from tests.support import missing


def compile_into(folder, *flags):
    if not shutil.which("gcc"):
        missing("needs gcc, to build a stand-in for NVML")
    source = Path(__file__).with_name("stand_in_nvml.c")
    library = folder / "libnvidia-ml.so.1"
    subprocess.run(["gcc", "-shared", "-fPIC", *flags, "-o", library, source], check=True)
    return str(folder)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_into(tmp_path_factory.mktemp("nvml"))


@pytest.fixture(autouse=True)
def driver(here, library, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", library)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_the_library_is_preferred_and_gives_the_same_lines():
    whole, divided = gpu_configuration("nvidia")
    assert whole[1:7] == ("GPU 0: NVIDIA A100 (UUID: GPU-1)", 0, "GPU-1", 40 << 30, 5 << 30, 77)
    assert [process[:2] for process in whole.processes] == [(os.getpid(), getpass.getuser())]
    assert divided.mig == (MigDevice("3g.20gb", "MIG-10"), MigDevice("3g.20gb", "MIG-12"))
    assert divided.utilization is None


def test_a_process_occupies_only_its_own_mig_device():
    ids, ours = ("GPU-1", "MIG-10", "MIG-12"), (os.getpid(),)
    assert survey(os.environ) == Survey(ids, ids, {"GPU-1": ours, "MIG-12": ours})


def test_a_desktop_does_not_occupy_a_gpu():
    assert "GPU-1" not in survey({**os.environ, "FAULT": "desktop"}).busy


def test_a_gpu_that_is_kept_from_us_is_left_out():
    assert survey({**os.environ, "FAULT": "denied"}).all_ids == ("GPU-1",)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("mismatch", "NVML failed: .*version mismatch"),
        ("lost", "NVML failed: GPU 1: GPU is lost"),
        ("crash", "NVML failed: 139"),
        ("hang", "NVML timed out after 1 s"),
    ],
)
def test_a_fault_is_named(monkeypatch, fault, cause):
    monkeypatch.setenv("FAULT", fault)
    with pytest.raises(GanglyError, match=cause):
        gpu_configuration(timeout=1 if fault == "hang" else 60)


def test_a_driver_older_than_the_bindings_is_left_to_its_nvidia_smi(here, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", compile_into(tmp_path, "-DOLD"))
    assert survey(os.environ).ids == here.ids
    assert tuple(row.uuid for row in gpu_configuration()) == here.ids
