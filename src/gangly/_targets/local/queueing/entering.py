"""Puts a furnished run in the queue, and starts it on the spot where that is quicker."""

from __future__ import annotations

import contextlib
import os

from gangly._model.errors import GanglyError
from gangly._model.queue import Claim, Pool
from gangly._targets.local.queueing import recovery, summoning
from gangly._targets.local.queueing.house import House
from gangly._targets.local.queueing.tickets import Circumstances, Stage


def enter(house: House, claim: Claim) -> None:
    """Once this has returned, the run is accepted."""
    house.prepare()
    house.tickets.add(claim, Circumstances(dict(os.environ), _umask()))


def hasten(house: House, run_id: str, pool: Pool | None) -> None:
    """Whatever goes wrong here, the run waits, and its status says why."""
    if house.site.may_fork and len(house.tickets.ids(Stage.WAITING)) == 1:
        from gangly._targets.local.queueing.dispatch import Dispatcher

        with contextlib.suppress(OSError, GanglyError):
            recovery.recover_all(house)
            Dispatcher(house).dispatch(run_id, pool=pool)
    if house.tickets.ids(Stage.WAITING):
        with contextlib.suppress(OSError, GanglyError):
            summoning.runner(house)


def _umask() -> int:
    """Asking the usual way changes it for a moment, under any other thread's feet."""
    with contextlib.suppress(OSError, IndexError), open("/proc/self/status", "rb") as file:
        return int(file.read().split(b"\nUmask:")[1].split()[0], 8)
    mask = os.umask(0o077)
    os.umask(mask)
    return mask
