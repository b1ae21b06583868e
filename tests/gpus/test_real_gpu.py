import os
import shutil

import pytest

from gangly._client.inventory import gpu_configuration
from gangly._gpus import nvml
from gangly._gpus.local import links, survey
from gangly._model.gpu import InventoryError

pytestmark = pytest.mark.gpu


@pytest.fixture
def rows():
    if not shutil.which("nvidia-smi") or not (found := gpu_configuration("nvidia")):
        pytest.skip("needs an NVIDIA GPU")
    return found


def lasting(rows):
    return [(r.gpu_descr, r.memory_total and r.memory_total >> 30, r.mig) for r in rows]


def test_nvml_and_nvidia_smi_agree(rows, monkeypatch):
    assert nvml.command(os.environ)
    ids = survey(os.environ).all_ids
    monkeypatch.setattr(nvml, "command", lambda environ: None)
    assert lasting(gpu_configuration("nvidia")) == lasting(rows)
    assert survey(os.environ).all_ids == ids
    assert len(links(row.uuid for row in rows)) == len(rows) * (len(rows) - 1) // 2


def test_tensorflow_finds_the_same_gpus(rows):
    try:
        seen = gpu_configuration("tensorflow")
    except InventoryError as error:
        if "use the source nvidia" not in str(error):
            raise
        pytest.skip("needs a TensorFlow with CUDA")
    assert {row.uuid for row in seen} <= {row.uuid for row in rows}
    assert len(seen) == len(rows) or any(row.mig for row in rows)
