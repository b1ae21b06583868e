import os
import sys

import pytest

from gangly._gpus.local import survey

pytestmark = pytest.mark.gpu

# What CUDA itself offers a process, through the driver's library.
SEEN = """
import ctypes, uuid
cuda, count, raw = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(16)
cuda.cuInit(0), cuda.cuDeviceGetCount(ctypes.byref(count))
for device in range(count.value):
    assert cuda.cuDeviceGetUuid_v2(raw, device) == 0
    print(uuid.UUID(bytes=raw.raw))
"""


def test_cuda_shows_a_job_the_gpu_that_it_was_given_and_no_other(gangly):
    found = survey(os.environ)
    if not set(found.ids) - set(found.busy):
        pytest.skip("needs an idle NVIDIA GPU")
    gangly("run", "--gpus", 1, "--", sys.executable, "-c", SEEN)
    [given] = gangly.status()["replicas"][0]["gpus"]
    assert gangly.lines() == [f"[worker-0] {given.partition('-')[2]}"]
    gangly("run", "--", sys.executable, "-c", SEEN)
    assert gangly.lines() == []
