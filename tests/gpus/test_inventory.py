import getpass
import os
import pickle
import subprocess
import sys

import pytest

from gangly import GanglyError
from gangly._client import inventory
from gangly._client.inventory import gpu_configuration
from gangly._model.gpu import Gpu, GpuProcess, InventoryError, holders
from tests.support import lab
from tests.support.nvidia import NvidiaSmi, described_by_tensorflow, tensorflow_python

HOST = os.uname().nodename
MIB = 2**20


def failure(*args, **options):
    with pytest.raises(InventoryError) as caught:
        gpu_configuration(*args, **options)
    return caught.value.failures[HOST]


def test_a_row_has_madlibs_line_and_the_details(here):
    here.use(1, memory=300)
    rows = gpu_configuration()
    assert [row.uuid for row in rows] == list(here.ids)
    line = f"GPU 1: Tesla P100-PCIE-16GB (UUID: {here.ids[1]})"
    assert rows[1] == Gpu(HOST, line, 1, here.ids[1], 16384 * MIB, 300 * MIB, 90)
    assert gpu_configuration(" NVIDIA") == rows


def test_processes_have_their_user_and_command_without_secrets(here):
    command = [sys.executable, "-c", "input()", "--hf-token", "hunter2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as job:
        here.use(0, job.pid, 2**22 + 1)
        here.use(2, os.getpid())
        rows = gpu_configuration()
        job.kill()
    shown = f"{sys.executable} -c input() --hf-token ***"
    known = GpuProcess(job.pid, getpass.getuser(), shown)
    assert rows[0].processes == (known, GpuProcess(2**22 + 1))
    assert rows[2].processes[0].user == getpass.getuser()


def test_runs_hold_gpus_and_mig_devices(here, monkeypatch):
    lines = [f"GPU {n}: A100 (UUID: GPU-{n})" for n in (0, 1)]
    here.answer("list", [*lines, "  MIG 1g.5gb Device 0: (UUID: MIG-a)"])
    held = {"GPU-0": ("ann", "train-1"), "MIG-a": ("bo", "tune-2")}
    monkeypatch.setattr(inventory, "holders", lambda: held)
    whole, divided = gpu_configuration()
    assert (whole.user, whole.run, divided.run) == ("ann", "train-1", None)
    assert holders(divided) == ["bo: run tune-2"]


@pytest.mark.parametrize(
    ("capture", "name", "memory", "measured"),
    [
        ("h100-mig", "NVIDIA H100 80GB HBM3", 81559, False),
        ("l40s", "NVIDIA L40S", 46068, True),
        ("windows-rtx2080", "NVIDIA GeForce RTX 2080 SUPER", 8192, True),
    ],
)
def test_real_answers(here, captures, capture, name, memory, measured):
    here.replay(query=captures / f"smi-query-{capture}.txt")
    [row] = gpu_configuration()
    assert row.gpu_descr == f"GPU 0: {name} (UUID: {row.uuid})"
    assert (row.memory_total, row.utilization is not None) == (memory * MIB, measured)


def test_mig_devices_belong_to_their_gpus_row(here, captures):
    here.replay(listing=captures / "smi-list-mig-mixed.txt")
    [row] = gpu_configuration()
    assert [part.profile for part in row.mig] == ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"]
    assert row.gpu_descr.endswith(f"{row.uuid})")


def test_a_gpu_that_fell_off_the_bus_is_an_error_even_with_exit_code_0(here):
    lost = "Unable to determine the device handle for gpu 0000:02:00.0: Unknown Error"
    here.answer("list", ["GPU 0: A100 (UUID: GPU-0)", lost])
    assert lost in failure("nvidia")


def test_the_error_survives_a_process_pool():
    error = InventoryError({"a": "timed out"}, [Gpu("b", "GPU 0")])
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.gpus) == ("a: timed out", error.gpus)


@pytest.mark.parametrize(
    "options", [{"source": "amd"}, {"timeout": 0}, {"timeout": float("nan")}, {"hosts": []}]
)
def test_bad_arguments_are_refused(here, options):
    with pytest.raises(GanglyError, match=r"not a source|timeout must|is empty"):
        gpu_configuration(**options)


def test_a_flood_of_output_is_cut_off(here):
    (here.folder / "nvidia-smi").write_text("#!/bin/sh\nyes | head -c 5000000")
    assert "more than 4 MiB" in failure("nvidia")


class TestTensorFlow:
    def test_its_lines_are_joined_to_the_drivers_details_by_bus(self, tmp_path, monkeypatch):
        smi = NvidiaSmi(tmp_path / "eight", 8)
        monkeypatch.setenv("PATH", smi.environ()["PATH"])
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        lines = [described_by_tensorflow(n) for n in (7, 1)]
        rows = gpu_configuration("tensorflow", python=str(tensorflow_python(tmp_path, *lines)))
        assert [row.gpu_descr for row in rows] == lines
        assert [row.uuid for row in rows] == [smi.ids[7], smi.ids[1]]

    def test_it_is_the_default_only_where_the_driver_cannot_be_asked(self, here):
        python = str(tensorflow_python(here.folder, described_by_tensorflow(0)))
        assert len(gpu_configuration(python=python)) == 4
        here.fail()
        assert gpu_configuration(python=python) == [Gpu(HOST, described_by_tensorflow(0))]
        assert "version mismatch" in failure("nvidia", python=python)

    @pytest.mark.parametrize("source", [None, "tensorflow"])
    def test_it_cannot_hide_a_broken_driver(self, here, source):
        here.fail()
        assert "version mismatch" in failure(source, python=str(tensorflow_python(here.folder)))

    def test_absent_is_not_the_same_as_broken(self, here, tmp_path, monkeypatch):
        (tmp_path / "tensorflow.py").write_text("raise SystemExit('from the working folder')")
        monkeypatch.chdir(tmp_path)
        python = str(tensorflow_python(here.folder, fault="import absl_gone"))
        assert "No module named 'absl_gone'" in failure("tensorflow", python=python)
        (here.folder / "site").rename(here.folder / "removed")
        assert "no Python with TensorFlow" in failure("tensorflow", python=python)

    def test_it_may_hang(self, here):
        python = str(tensorflow_python(here.folder, fault="import time; time.sleep(600)"))
        assert failure("tensorflow", python=python, timeout=2) == "TensorFlow timed out after 2 s"

    @pytest.mark.framework
    def test_a_real_cpu_build_does_not_pass_for_a_host_without_gpus(self, here, gangly):
        gangly.env = here.environ(gangly.env)
        lab.equip(gangly, "tensorflow")
        said = gangly("gpus", "--source", "tensorflow", code=1).stderr
        assert "TensorFlow sees no GPU, but the driver lists 4" in said
        here.fail(6, "No devices were found")
        assert gangly.json("gpus", "--source", "tensorflow") == []
