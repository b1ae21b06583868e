"""What to ask a host's own TensorFlow, and how to read its answer."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from gangly._gpus.script import NOT_FOUND, Step
from gangly._model.errors import GanglyError

_MARK = "gpu_descr: "
# For any Python that a TensorFlow ever ran on. The working folder must not supply a module.
_PROGRAM = f"""\
import sys
sys.path[:] = [folder for folder in sys.path if folder]
try:
    from tensorflow.python.client import device_lib
except ImportError as error:
    if str(error).replace("'", "") in ("No module named tensorflow" + rest
                                       for rest in ("", ".python", ".python.client")):
        sys.exit({NOT_FOUND})
    raise
for device in device_lib.list_local_devices():
    if device.device_type == "GPU":
        print("\\n{_MARK}" + device.physical_device_desc)
"""
# It must see every GPU, in nvidia-smi's order, and not take the memory of those in use.
_SETTINGS = """\
unset CUDA_VISIBLE_DEVICES
export CUDA_DEVICE_ORDER=PCI_BUS_ID TF_FORCE_GPU_ALLOW_GROWTH=true TF_CPP_MIN_LOG_LEVEL=2
"""


def question(pythons: Sequence[str]) -> str:
    """Asks the first of these interpreters that has TensorFlow."""
    return f"""\
{_SETTINGS}for python in {shlex.join(pythons)}; do
    step tensorflow "$python" -c {shlex.quote(_PROGRAM)}
    [ $code = {NOT_FOUND} ] || break
done
"""


def descriptions(step: Step) -> list[str] | None:
    """None where there is no TensorFlow."""
    if step.code == NOT_FOUND:
        return None
    lines = step.text.strip().split("\n")
    if step.code != 0:
        raise GanglyError(f"TensorFlow failed with exit code {step.code}: {lines[-1][:300]}")
    return [line[len(_MARK) :].strip() for line in lines if line.startswith(_MARK)]
