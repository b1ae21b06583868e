"""A GPU as its driver describes it, whichever way the driver was asked."""

from __future__ import annotations

from typing import NamedTuple

_IDLE_MEMORY = 2**30  # old drivers count their own reserve as used
# These open a compute context, to encode video for instance, but train nothing.
_DESKTOP = ("Xorg", "Xwayland", "gnome-", "kwin", "plasmashell", "mutter", "nxnode", "sunshine")


class Slice(NamedTuple):
    """A MIG device."""

    profile: str
    uuid: str
    pids: tuple[int, ...] | None = None  # None where only its parent's are known
    memory_used: int | None = None


class Device(NamedTuple):
    number: int
    uuid: str
    name: str
    slices: tuple[Slice, ...] = ()
    bus: str | None = None
    memory_total: int | None = None
    memory_used: int | None = None
    utilization: int | None = None
    partitioned: bool = False  # MIG is on, so only its slices can compute, if it has any
    desktop: bool = False
    pids: tuple[int, ...] = ()
    nameless: bool = False  # the driver lists a process but withholds its pid


def is_desktop(program: str) -> bool:
    return program.partition(" ")[0].rpartition("/")[2].startswith(_DESKTOP)


def offered(device: Device) -> tuple[str, ...]:
    """What CUDA can be given of it."""
    if device.slices or device.partitioned:
        return tuple(part.uuid for part in device.slices)
    return (device.uuid,)


def _in_use(device: Device) -> bool:
    """Inside a container other people's pids are hidden, and only their memory shows."""
    if device.pids or device.nameless:
        return True
    idle = max(_IDLE_MEMORY, (device.memory_total or 0) // 2 if device.desktop else 0)
    return (device.memory_used or 0) > idle


def users(device: Device) -> dict[str, tuple[int, ...]]:
    """The pids on each offered part that is in use. One that cannot be placed is on them all."""
    if not device.slices:
        return dict.fromkeys(offered(device), device.pids) if _in_use(device) else {}
    found = {}
    for part in device.slices:
        if part.pids is None:
            if _in_use(device):
                found[part.uuid] = device.pids
        elif part.pids or (part.memory_used or 0) > _IDLE_MEMORY:
            found[part.uuid] = part.pids
    return found
