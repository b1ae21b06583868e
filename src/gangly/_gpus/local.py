"""The GPUs of this machine that may be handed out, which are busy, and how they are connected."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gangly._gpus import nvml, script, smi
from gangly._gpus.commands import ask
from gangly._gpus.device import Device, offered, users
from gangly._model.errors import GanglyError

_DEADLINE = 20  # seconds


class Survey(NamedTuple):
    ids: tuple[str, ...] = ()  # within CUDA_VISIBLE_DEVICES, in its order
    all_ids: tuple[str, ...] = ()
    busy: Mapping[str, tuple[int, ...]] = {}  # with no pids where they are hidden


def survey(environ: Mapping[str, str]) -> Survey:
    """MIG devices stand in place of their parent. Raises GanglyError for a broken driver."""
    found = _devices(environ)
    return Survey(
        _visible(found, environ.get("CUDA_VISIBLE_DEVICES")),
        tuple(uuid for device in found for uuid in offered(device)),
        {uuid: pids for device in found for uuid, pids in users(device).items()},
    )


def links(
    ids: Iterable[str], environ: Mapping[str, str] = os.environ
) -> Mapping[frozenset[str], int]:
    """Higher is better: 1 to 5 by PCIe distance, then 5 plus the number of NVLinks."""
    wanted = set(ids)
    if len(wanted) < 2:
        return {}
    answer = ask(script.here(smi.TOPOLOGY), _DEADLINE, environ)
    try:
        found = smi.links(script.steps(answer.out)) if answer.code == 0 else {}
    except GanglyError:
        return {}
    return {pair: score for pair, score in found.items() if pair <= wanted}


def _devices(environ: Mapping[str, str]) -> list[Device]:
    if command := nvml.command(environ):
        found = nvml.devices(ask(command, _DEADLINE, environ))
        if found is not None:
            return found
    answer = ask(script.here(smi.DESCRIBE), _DEADLINE, environ)
    said = script.steps(answer.out)
    if answer.trouble or not said:
        raise GanglyError(f"nvidia-smi {answer.trouble or 'did not answer'}")
    return smi.devices(said) or []


def _visible(devices: Sequence[Device], setting: str | None) -> tuple[str, ...]:
    """CUDA's reading of the variable: an entry that names nothing ends the list."""
    if setting is None:
        return tuple(uuid for device in devices for uuid in offered(device))
    names = {device.uuid: offered(device) for device in devices}
    names |= {part.uuid: (part.uuid,) for device in devices for part in device.slices}
    chosen: list[str] = []
    for entry in map(str.strip, setting.split(",")):
        if entry.isdecimal() and len(entry) < 10:
            matches = [device.uuid for device in devices[int(entry) :][:1]]
        elif entry in names:
            matches = [entry]
        else:
            matches = [uuid for uuid in names if entry and uuid.startswith(entry)]
        if len(matches) != 1 or set(names[matches[0]]) & set(chosen):
            break
        chosen += names[matches[0]]
    return tuple(chosen)
