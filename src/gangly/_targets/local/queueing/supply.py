"""What the machine has to hand out: what is detected, within the capacity that its rules give."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence

from gangly._model.errors import GanglyError
from gangly._model.queue import Pool
from gangly._model.settings import Capacity


def without_gpus(capacity: Capacity) -> Pool:
    cpus = os.cpu_count() or 1
    if sys.platform == "linux":  # init's and not ours: every user must see the same machine
        with contextlib.suppress(OSError):
            cpus = len(os.sched_getaffinity(1))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return Pool(
        cpus if capacity.cpu is None else capacity.cpu,
        memory if capacity.memory is None else capacity.memory,
    )


def with_gpus(capacity: Capacity, environ: Mapping[str, str]) -> tuple[Pool, frozenset[str] | None]:
    """Also the GPUs that CUDA_VISIBLE_DEVICES allows, if it is set. It asks the driver."""
    from gangly._gpus.local import survey

    found = survey(environ)
    gpus = offered(capacity.gpus, found.all_ids)
    pool = without_gpus(capacity)._replace(gpus=gpus, busy=frozenset(found.busy))
    visible = environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return pool, None
    allowed = found.ids if found.all_ids else map(str.strip, visible.split(","))
    return pool, frozenset(allowed).intersection(gpus)


def offered(wanted: int | Sequence[str] | None, detected: Sequence[str]) -> tuple[str, ...]:
    """Where no GPU is detected, the rules are believed: they may be another maker's."""
    if wanted is None:
        return tuple(detected)
    if isinstance(wanted, int):
        return tuple(detected[:wanted] or map(str, range(wanted)))
    if not detected:
        return tuple(dict.fromkeys(wanted))
    chosen = [_named(name, detected) for name in wanted]
    return tuple(gpu for gpu in detected if gpu in chosen)


def _named(name: str, detected: Sequence[str]) -> str:
    matches = [gpu for n, gpu in enumerate(detected) if name == str(n) or gpu.startswith(name)]
    if len(matches) != 1:
        raise GanglyError(
            f"capacity.gpus lists {name!r}, which names {len(matches) or 'none'} of this "
            "machine's GPUs; `gangly gpus` shows their indexes and UUIDs"
        )
    return matches[0]
