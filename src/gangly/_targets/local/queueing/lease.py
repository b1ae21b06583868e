"""What ties an agent to this machine's queue."""

from __future__ import annotations

import contextlib
import os
import time

from gangly._gang.lease import Lease
from gangly._targets.local.queueing import programs, recovery
from gangly._targets.local.queueing.circumstances import Circumstances, assume
from gangly._targets.local.queueing.house import House
from gangly._targets.local.queueing.ledger import Hold

_BETWEEN_HEARINGS = 1.0  # seconds; each costs an interpreter, and anybody can ask for one


class QueueLease(Lease):
    def __init__(self, house: House, run_id: str, hold: Hold, circumstances: Circumstances) -> None:
        self.pipe = hold.pipe
        self._house, self._run_id = house, run_id
        self._hold, self._circumstances = hold, circumstances
        self._guard = -1
        self._heard_at = -_BETWEEN_HEARINGS

    def descriptors(self) -> list[int]:
        return [self._hold.pipe, self._hold.folder]

    def take_up(self) -> None:
        assume(self._circumstances)
        self._guard = programs.guard(self._house, self._hold.pipe)

    def questioned(self) -> None:
        if time.monotonic() - self._heard_at >= _BETWEEN_HEARINGS:
            self._heard_at = time.monotonic()
            programs.hearing(self._house, self._run_id)

    def release(self) -> None:
        if self.pipe is not None:
            self.pipe = None
            self._hold.release()
            with contextlib.suppress(OSError):
                os.write(self._guard, b"dismissed\n")

    def end(self) -> None:
        self._house.tickets.remove(self._run_id)

    def depart(self) -> None:
        recovery.tend(self._house, ring=True)
