"""What to ask nvidia-smi, and how to read its answers."""

from __future__ import annotations

import re
from collections.abc import Mapping

from gangly._gpus.device import Device, Slice, is_desktop
from gangly._gpus.script import NOT_FOUND, Step
from gangly._model.errors import GanglyError

# One unknown field fails a whole query, so these are old ones, and MIG has a query of its own.
_FIELDS = "uuid,pci.bus_id,memory.total,memory.used,utilization.gpu,display_active"
_CSV = "--format=csv,noheader,nounits"
_LIST = "step list nvidia-smi -L\n"
DESCRIBE = f"""\
{_LIST}listed=$code
if [ $listed = 0 ] || [ $listed = 14 ]; then
    step details nvidia-smi --query-gpu={_FIELDS} {_CSV}
    step mig nvidia-smi --query-gpu=uuid,mig.mode.current {_CSV}
    step programs nvidia-smi --query-compute-apps=gpu_uuid,pid,process_name {_CSV}
elif [ $listed = {NOT_FOUND} ]; then
    for file in /dev/nvidia[0-9]*; do [ -e "$file" ] && step files echo "$file"; done
fi
"""
# To follow DESCRIBE, whose last output lists the programs.
PIDS = """\
pids=$(printf '%s\\n' "$said" | while IFS=', ' read -r uuid pid rest; do
    case $pid in ''|0|*[!0-9]*) ;; *) printf '%s ' "$pid" ;; esac
done)
"""
TOPOLOGY = f"{_LIST}step topology nvidia-smi topo -m\n"

_WORKED = (0, 14)  # 14 warns of a corrupt infoROM, which does not stop a GPU
_DECLINED = (2, 3, 4)  # an unknown field, an unsupported one, no permission
_GPU = r"GPU ([0-9]{1,4}): (.+) \(UUID: (\S+)\)"
_SLICE = r"\s+MIG (\S+)\s+Device\s+[0-9]+: \(UUID: (\S+)\)"
_PCIE = {"SYS": 1, "SOC": 1, "NODE": 2, "PHB": 3, "PXB": 4, "PIX": 5}


def devices(said: Mapping[str, Step]) -> list[Device] | None:
    """None where there is no NVIDIA driver at all."""
    if said["list"].code == NOT_FOUND:
        if "files" in said:
            file = said["files"].text.strip()
            raise GanglyError(f"{file} exists, but nvidia-smi is not on PATH; add its folder")
        return None
    details, modes = _table(said.get("details"), 6), _table(said.get("mig"), 2)
    programs = _table(said.get("programs"), 3)
    found = []
    for device in _listed(said["list"]):
        bus, total, used, utilization, display = next(
            (row[1:] for row in details if row[0] == device.uuid), [""] * 5
        )
        own = {device.uuid, *(part.uuid for part in device.slices)}
        present = [row for row in programs if row[0] in own]
        pids = [_number(pid) for _, pid, name in present if not is_desktop(name)]
        found.append(
            device._replace(
                bus=bus if ":" in bus else None,
                memory_total=_number(total, 2**20),
                memory_used=_number(used, 2**20),
                utilization=_number(utilization),
                partitioned=[device.uuid, "Enabled"] in modes,
                desktop=display == "Enabled" or len(pids) < len(present),
                pids=tuple(dict.fromkeys(filter(None, pids))),
                nameless=not all(pids),
            )
        )
    return found


def _listed(step: Step) -> list[Device]:
    if step.code in (0, 6) and re.fullmatch(r"No devices (were )?found\.?", step.text.strip()):
        return []
    _require_success(step)
    found: list[Device] = []
    for line in map(str.rstrip, step.text.split("\n")):
        if gpu := re.fullmatch(_GPU, line):
            found.append(Device(int(gpu[1]), gpu[3], gpu[2]))
        elif found and (part := re.fullmatch(_SLICE, line)):
            found[-1] = found[-1]._replace(slices=(*found[-1].slices, Slice(part[1], part[2])))
        elif line and not line.startswith("WARNING"):  # such as a GPU that fell off the bus
            raise GanglyError(f"nvidia-smi -L said: {line[:300]}")
    if not found:
        raise GanglyError("nvidia-smi -L listed nothing, and did not say that there are no GPUs")
    return found


def _require_success(step: Step) -> None:
    if step.code not in _WORKED:
        lines = (line.strip() for line in step.text.split("\n"))
        cause = " ".join(line for line in lines if line and not re.match(r"GPU \d+:|MIG ", line))
        raise GanglyError(f"nvidia-smi failed with exit code {step.code}: {cause[:300]}")


def _table(step: Step | None, width: int) -> list[list[str]]:
    if step is None or step.code in _DECLINED:
        return []
    _require_success(step)
    rows = (line.split(",", width - 1) for line in step.text.split("\n"))
    return [[cell.strip() for cell in row] for row in rows if len(row) == width]


def _number(cell: str, unit: int = 1) -> int | None:
    """`[N/A]`, `[Not Supported]` and their like are unknown, never zero."""
    match = re.fullmatch(r"([0-9]{1,10})(?: MiB| %)?", cell)
    return int(match[1]) * unit if match else None


def links(said: Mapping[str, Step]) -> dict[frozenset[str], int]:
    uuids = {f"GPU{device.number}": device.uuid for device in _listed(said["list"])}
    text = re.sub(r"\x1b\[[0-9;]*m", "", said["topology"].text)
    rows = [cells for cells in map(str.split, text.split("\n")) if cells and cells[0] in uuids]
    found = {}
    for name, *cells in rows[1:]:
        for other, cell in zip(rows[0], cells, strict=False):
            bonded = re.fullmatch(r"NV([0-9]{1,3})", cell)
            score = max(_PCIE.values()) + int(bonded[1]) if bonded else _PCIE.get(cell)
            if score and other in uuids:
                found[frozenset((uuids[name], uuids[other]))] = score
    return found
