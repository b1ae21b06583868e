"""Which GPUs a process sees: those of its replica, or the fewer that the job picks among them."""

from __future__ import annotations

import re
from typing import Mapping

CUDA, NVIDIA = "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"

_NO_GPU = ("", "-1", "none", "void", "NoDevFiles")


def chosen(setting: str, gpus: tuple[str, ...]) -> tuple[str, ...] | None:
    """Indexes count within `gpus`, as they would in a pod. None if it names any other."""
    entries = [entry.strip() for entry in setting.strip().rstrip(",").split(",")]
    if setting.strip() in _NO_GPU:
        return ()
    if entries == ["all"]:
        return gpus
    if all(re.fullmatch("[0-9]{1,4}", entry) and int(entry) < len(gpus) for entry in entries):
        return tuple(dict.fromkeys(gpus[int(entry)] for entry in entries))
    return None


def visible(gpus: tuple[str, ...], env: Mapping[str, str]) -> tuple[str, ...]:
    """What is left of `gpus` after the job's variables. CUDA chooses among the runtime's."""
    for name in (NVIDIA, CUDA):
        picked = chosen(env.get(name, "all"), gpus)
        gpus = gpus if picked is None else picked
    return gpus
