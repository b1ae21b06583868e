"""Asks NVML, in a child process: a call into a faulty driver cannot be interrupted."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from gangly._gpus.commands import Answer, Command
from gangly._gpus.device import Device, Slice, is_desktop
from gangly._model.errors import GanglyError

_LIBRARY = "libnvidia-ml.so.1"
_TOO_OLD = "NVMLLibraryMismatchError"  # which only newer bindings raise
# Neither the working folder nor a job's PYTHONPATH may supply the child's modules.
_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import report; report()"


def command(environ: Mapping[str, str]) -> Command | None:
    """None where the library is absent, which spares starting an interpreter."""
    folders = environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    paths = (os.path.join(folder, _LIBRARY) for folder in folders if folder)
    try:
        import ctypes

        ctypes.CDLL(next(filter(os.path.exists, paths), _LIBRARY))
    except (ImportError, OSError):
        return None
    return Command([sys.executable, "-I", "-c", _CHILD, *filter(None, sys.path)])


def devices(answer: Answer) -> list[Device] | None:
    """None where the library cannot serve, and nvidia-smi should be asked."""
    if answer.code != 0:
        last = answer.err.strip().rpartition("\n")[2]
        raise GanglyError(f"NVML {answer.trouble or f'failed: {last or answer.code}'}")
    rows = json.loads(answer.out.strip().rpartition("\n")[2])
    return None if rows is None else [_revived(Device(*row)) for row in rows]


def _revived(device: Device) -> Device:
    """JSON has made lists of its tuples."""
    parts = (Slice(*part) for part in device.slices)
    slices = (p if p.pids is None else p._replace(pids=tuple(p.pids)) for p in parts)
    return device._replace(slices=tuple(slices), pids=tuple(device.pids))


def report() -> None:
    """The child's whole work."""
    import pynvml

    found: list[Device] | None = []
    place = ""
    try:
        pynvml.nvmlInit()
        found = []
        for number in range(pynvml.nvmlDeviceGetCount()):
            place = f"GPU {number}: "
            found += _device(pynvml, number)
    except pynvml.NVMLError_LibraryNotFound:
        found = None
    except (pynvml.NVMLError_FunctionNotFound, getattr(pynvml, _TOO_OLD, ImportError)):
        found = None  # a driver older than the bindings, which its own nvidia-smi still suits
    except pynvml.NVMLError as error:
        sys.exit(f"{place}{error}")
    print(f"\n{json.dumps(found)}")


def _device(nvml: Any, number: int) -> list[Device]:
    try:
        handle = nvml.nvmlDeviceGetHandleByIndex(number)
    except nvml.NVMLError_NoPermission:  # kept from us by a cgroup; nvidia-smi omits it too
        return []
    memory = _memory(nvml, handle)
    pci = _optional(nvml, nvml.nvmlDeviceGetPciInfo, handle)
    rates = _optional(nvml, nvml.nvmlDeviceGetUtilizationRates, handle)
    partitioned = bool((_optional(nvml, nvml.nvmlDeviceGetMigMode, handle) or [0])[0])
    slices = _slices(nvml, handle) if partitioned else ()
    present = _pids(nvml, handle) or ()
    pids = [pid for pid in present if not is_desktop(_program(nvml, pid))]
    pids += [pid for part in slices for pid in part.pids or ()]
    device = Device(
        number,
        _text(nvml.nvmlDeviceGetUUID(handle)),
        _text(nvml.nvmlDeviceGetName(handle)),
        slices,
        bus=_text(pci.busId) if pci else None,
        memory_total=memory.total if memory else None,
        memory_used=memory.used if memory else None,
        utilization=rates.gpu if rates else None,
        partitioned=partitioned,
        desktop=bool(_optional(nvml, nvml.nvmlDeviceGetDisplayActive, handle))
        or not set(present) <= set(pids),
        pids=tuple(dict.fromkeys(filter(None, pids))),
        nameless=not all(pids),
    )
    return [device]


def _slices(nvml: Any, parent: Any) -> tuple[Slice, ...]:
    found = []
    for number in range(nvml.nvmlDeviceGetMaxMigDeviceCount(parent)):
        if handle := _optional(nvml, nvml.nvmlDeviceGetMigDeviceHandleByIndex, parent, number):
            profile = _text(nvml.nvmlDeviceGetName(handle)).rpartition("MIG ")[2]
            uuid, memory = _text(nvml.nvmlDeviceGetUUID(handle)), _memory(nvml, handle)
            found.append(Slice(profile, uuid, _pids(nvml, handle), memory.used if memory else None))
    return tuple(found)


def _memory(nvml: Any, handle: Any) -> Any:
    """The second version leaves the driver's reserve out of `used`, as nvidia-smi does."""
    try:
        return nvml.nvmlDeviceGetMemoryInfo(handle, nvml.nvmlMemory_v2)
    except nvml.NVMLError:
        return _optional(nvml, nvml.nvmlDeviceGetMemoryInfo, handle)


def _pids(nvml: Any, handle: Any) -> tuple[int, ...] | None:
    try:
        return tuple(each.pid for each in nvml.nvmlDeviceGetComputeRunningProcesses(handle))
    except (nvml.NVMLError_NotSupported, nvml.NVMLError_NoPermission):
        return None


def _program(nvml: Any, pid: int) -> str:
    try:
        return _text(nvml.nvmlSystemGetProcessName(pid))
    except (nvml.NVMLError, UnicodeError):  # gone, or in another container
        return ""


def _optional(nvml: Any, call: Callable[..., Any], *args: object) -> Any:
    try:
        return call(*args)
    except (
        nvml.NVMLError_NotSupported,
        nvml.NVMLError_NoPermission,
        nvml.NVMLError_NotFound,
        nvml.NVMLError_FunctionNotFound,
    ):
        return None


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
