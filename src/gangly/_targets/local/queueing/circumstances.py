"""What a process would have inherited from its submitter, had it not waited."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Circumstances(NamedTuple):
    environ: Mapping[str, str]
    umask: int
    cpus: Sequence[int]  # its affinity, where there is such a thing
    niceness: int


def present() -> Circumstances:
    cpus = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
    return Circumstances(dict(os.environ), _umask(), cpus, os.nice(0))


def assume(circumstances: Circumstances) -> None:
    os.environ.clear()
    os.environ.update(circumstances.environ)
    os.umask(circumstances.umask)
    with contextlib.suppress(OSError):  # only root may become less nice
        os.setpriority(os.PRIO_PROCESS, 0, circumstances.niceness)
    if sys.platform == "linux" and circumstances.cpus:
        with contextlib.suppress(OSError):  # they may be offline by now
            os.sched_setaffinity(0, circumstances.cpus)


def _umask() -> int:
    """Asking the usual way changes it for a moment, under any other thread's feet."""
    with contextlib.suppress(OSError, IndexError), open("/proc/self/status", "rb") as file:
        return int(file.read().split(b"\nUmask:")[1].split()[0], 8)
    mask = os.umask(0o077)
    os.umask(mask)
    return mask
