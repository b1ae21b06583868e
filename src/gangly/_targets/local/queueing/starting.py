"""Forks the agent of a run that has been granted its place."""

from __future__ import annotations

import os

from gangly._gang import detach
from gangly._gang import plan as plans
from gangly._gang.run_folder import PLAN
from gangly._model.queue import Claim
from gangly._targets.local import control
from gangly._targets.local.queueing import recovery
from gangly._targets.local.queueing.house import House
from gangly._targets.local.queueing.lease import QueueLease
from gangly._targets.local.queueing.ledger import Hold
from gangly._targets.local.queueing.tickets import Stage


def start(house: House, claim: Claim, hold: Hold) -> None:
    """Does nothing if the run was cancelled meanwhile. The caller must have one thread."""
    run_id, tickets = claim.run_id, house.tickets
    folder = house.site.run_folder(run_id)
    try:
        circumstances = tickets.circumstances(run_id)
        with open(os.path.join(folder, PLAN)) as file:
            plan = plans.loads(file.read())._replace(gpus=claim.gpus)
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        recovery.give_up(house, run_id, f"what it was to run is damaged or gone ({error})")
        return
    with tickets.lock():
        if not tickets.is_at(Stage.WAITING, run_id):
            return
        if not recovery.is_unstarted(folder):  # a power cut undid the ticket's last move
            tickets.move(run_id, Stage.WAITING, Stage.PLACED)
            return
        pipe = control.create(folder)
        try:
            tickets.move(run_id, Stage.WAITING, Stage.PLACED)
        except OSError:
            os.close(pipe)
            raise
    try:
        detach.fork(plan, folder, pipe, QueueLease(house, run_id, hold, circumstances))
    finally:
        os.close(pipe)
