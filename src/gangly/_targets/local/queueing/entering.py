"""Puts a furnished run in the queue, and starts it on the spot where that is quicker."""

from __future__ import annotations

import contextlib
import os

from gangly._gang.run_folder import PLAN
from gangly._model.errors import GanglyError
from gangly._model.queue import Claim, Pool
from gangly._targets.local.queueing import circumstances, files, programs, recovery
from gangly._targets.local.queueing.house import House
from gangly._targets.local.queueing.tickets import Stage


def enter(house: House, claim: Claim) -> None:
    """Once this has returned, the run is accepted."""
    house.prepare()
    house.tickets.add(claim, circumstances.present())


def hasten(house: House, claim: Claim, pool: Pool | None) -> None:
    """Whatever goes wrong here, the run waits, and its status says why."""
    tickets = house.tickets
    if house.site.may_fork and (not any(claim.needs) or len(tickets.ids(Stage.WAITING)) == 1):
        from gangly._targets.local.queueing.dispatch import Dispatcher

        with contextlib.suppress(OSError, GanglyError):
            recovery.recover_all(house)
            Dispatcher(house).dispatch(claim, pool=pool)
    if tickets.ids(Stage.WAITING):
        with contextlib.suppress(OSError, GanglyError):
            programs.runner(house)
    with contextlib.suppress(OSError):  # a power cut must not cost a waiting run
        tickets.flush(claim.run_id)
        files.flush(os.path.join(house.site.run_folder(claim.run_id), PLAN))
