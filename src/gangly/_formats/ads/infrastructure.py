"""`spec.infrastructure`: what each node has, and where in OCI it would run."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from gangly._formats.ads.keys import known
from gangly._formats.text.cursor import Cursor
from gangly._formats.text.report import quoted
from gangly._model.quantities import parse_cpu

_TEXT_KEYS = ("displayName", "compartmentId", "projectId", "logGroupId", "logId", "subnetId")
_NESTED_KEYS = ("shapeConfigDetails", "storageMount", "freeformTags", "definedTags")
_SMALLEST_DISK_GB = 50

# OCPUs and GB of memory. The number of GPUs ends the name.
_GPU_SHAPES = {
    "VM.GPU2.1": (12, 72),
    "BM.GPU2.2": (28, 192),
    "VM.GPU3.1": (6, 90),
    "VM.GPU3.2": (12, 180),
    "VM.GPU3.4": (24, 360),
    "VM.GPU.A10.1": (15, 240),
    "VM.GPU.A10.2": (30, 480),
    "BM.GPU.A10.4": (64, 1024),
    "BM.GPU4.8": (64, 2048),
    "BM.GPU.A100-V2.8": (128, 2048),
    "BM.GPU.L40S.4": (112, 1024),
    "BM.GPU.H100.8": (112, 2048),
    "BM.GPU.H200.8": (112, 3072),
    "BM.GPU.B200.8": (128, 4096),
    "BM.GPU.MI300X.8": (112, 2048),
}


class Machine(NamedTuple):
    gpus: int = 0
    cpu: float | None = None
    memory: int | None = None


def read_infrastructure(infrastructure: Cursor) -> tuple[Machine, dict[str, Any]]:
    """Each node's machine, and the settings for `sections["oci"]` under ADS's own names."""
    known(infrastructure, "kind", "type", "apiVersion", "spec")
    infrastructure["kind"].choice({"infrastructure": None})
    infrastructure["type"].choice({"dataScienceJob": None})
    spec = known(
        infrastructure["spec"], *_TEXT_KEYS, *_NESTED_KEYS, "shapeName", "blockStorageSize"
    )
    settings = {key: spec[key].text() for key in (*_TEXT_KEYS, "shapeName")} | {
        "blockStorageSize": spec["blockStorageSize"].integer(_SMALLEST_DISK_GB),
        **{key: spec[key].data() for key in _NESTED_KEYS},
    }
    if spec["storageMount"]:
        message = "storageMount is mounted only on OCI"
        spec["storageMount"].warn("not-mounted", message, "Elsewhere, use --mount SOURCE:DEST.")
    return _machine(spec), {key: value for key, value in settings.items() if value is not None}


def _machine(spec: Cursor) -> Machine:
    name = spec["shapeName"].raw.upper()
    details = known(spec["shapeConfigDetails"], "ocpus", "memoryInGBs")
    if name.endswith(".FLEX"):
        ocpus, gigabytes = (
            details[key].parsed(parse_cpu, "Write a number.") for key in ("ocpus", "memoryInGBs")
        )
        return _sized(0, ocpus, gigabytes, threads=1 if ".A1." in name else 2)
    if match := re.fullmatch(r"VM\.STANDARD2\.([0-9]{1,2})", name):
        return _sized(0, int(match[1]), 15 * int(match[1]))
    match = re.fullmatch(r"[VB]M\.GPU.*\.([0-9]{1,2})", name)
    gpus = int(match[1]) if match else 0
    if name in _GPU_SHAPES:
        return _sized(gpus, *_GPU_SHAPES[name])
    if name:
        message = (
            f"gangly does not know the shape {quoted(spec['shapeName'].raw)}, "
            f"so each node asks for {gpus or 'no'} GPUs and no CPU or memory"
        )
        spec["shapeName"].warn("unknown-shape", message, "Pass --gpus, --cpu and --memory.")
    return Machine(gpus)


def _sized(gpus: int, ocpus: float | None, gigabytes: float | None, threads: int = 2) -> Machine:
    memory = round(min(gigabytes, 2**20) * 2**30) if gigabytes else None
    return Machine(gpus, min(ocpus, 2**20) * threads if ocpus else None, memory)
