"""What ties an agent to this machine's queue."""

from __future__ import annotations

import os
import time

from gangly._gang.lease import Lease
from gangly._targets.local.queueing import recovery, summoning
from gangly._targets.local.queueing.house import House
from gangly._targets.local.queueing.ledger import Hold
from gangly._targets.local.queueing.tickets import Circumstances

_BETWEEN_HEARINGS = 1.0  # seconds; each costs an interpreter, and anybody can ask for one


class QueueLease(Lease):
    def __init__(self, house: House, run_id: str, hold: Hold, circumstances: Circumstances) -> None:
        self.pipe = hold.pipe
        self._house, self._run_id = house, run_id
        self._hold, self._circumstances = hold, circumstances
        self._heard_at = -_BETWEEN_HEARINGS

    def descriptors(self) -> list[int]:
        return [self._hold.pipe, self._hold.folder]

    def take_up(self) -> None:
        os.environ.clear()
        os.environ.update(self._circumstances.environ)
        os.umask(self._circumstances.umask)

    def questioned(self) -> None:
        if time.monotonic() - self._heard_at >= _BETWEEN_HEARINGS:
            self._heard_at = time.monotonic()
            summoning.hearing(self._house, self._run_id)

    def release(self) -> None:
        if self.pipe is not None:
            self.pipe = None
            self._hold.release()

    def end(self) -> None:
        self._house.tickets.remove(self._run_id)

    def renew(self) -> None:
        recovery.recover(self._house, self._run_id)
        summoning.runner(self._house)
