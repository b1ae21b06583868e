"""What the operating system knows about processes. Linux is tested; elsewhere `ps` serves."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Iterable, NamedTuple

_HAS_PROC = sys.platform == "linux"
_PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 15, 36


class Entry(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    birth: str  # with the pid, it names a process for good


def entry(pid: int) -> Entry | None:
    """None if it is gone, or dead and only waiting to be reaped."""
    if not _HAS_PROC:
        return next(iter(_from_ps("-p", str(pid))), None)
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read(2048).rpartition(b")")[2].split()
    except OSError:
        return None
    # A process whose first thread has ended reads as a zombie while its other threads work on.
    if not fields or (fields[0] in b"ZX" and fields[17] == b"1"):
        return None
    return Entry(pid, int(fields[1]), int(fields[2]), int(fields[3]), fields[19].decode())


def entries() -> list[Entry]:
    if not _HAS_PROC:
        return _from_ps("-ax")
    found = (entry(int(name)) for name in os.listdir("/proc") if name.isdigit())
    return [process for process in found if process]


def _from_ps(*selection: str) -> list[Entry]:
    import subprocess

    command = ["ps", *selection, "-o", "pid=,ppid=,pgid=,stat=,lstart="]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    rows = (line.split(None, 4) for line in listing.splitlines())
    return [
        Entry(int(pid), int(parent), int(group), int(group), birth.strip())
        for pid, parent, group, state, birth in rows
        if not state.startswith("Z")
    ]


def variables(pid: int) -> dict[str, str]:
    """Those that it was started with; none where that cannot be read."""
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:
            assignments = os.fsdecode(file.read()).split("\0")
    except OSError:
        return {}
    return dict(assignment.partition("=")[::2] for assignment in assignments)


def with_descendants(roots: Iterable[Entry], table: list[Entry]) -> list[Entry]:
    children: dict[int, list[Entry]] = {}
    for process in table:
        children.setdefault(process.parent, []).append(process)
    family = dict.fromkeys(roots)
    pending = list(family)
    while pending:
        for child in children.pop(pending.pop().pid, ()):
            family[child] = None
            pending.append(child)
    return list(family)


def send(pid: int, signal: int) -> None:
    """To a process, or to a group when negative, that may have ended or become somebody else's."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal)


def adopt_orphans(name: str) -> bool:
    """Makes this process the parent of whatever its descendants abandon, and names it."""
    if not _HAS_PROC:
        return False
    try:
        import ctypes
    except ImportError:  # a Python built without libffi
        return False
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_NAME, name.encode(), 0, 0, 0)
    return bool(prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
