"""Finds out for an agent whether its run is really wanted gone.

The answer comes from the scheduling function and the machine's rules, never from whoever asked.
"""

from __future__ import annotations

import contextlib
import signal

from gangly._model.errors import GanglyError
from gangly._targets.local import control
from gangly._targets.local.queueing.dispatch import Dispatcher, decided
from gangly._targets.local.queueing.house import House
from gangly._targets.local.queueing.standing import standing
from gangly._targets.protocol import Site


def main(home: str, config: str, run_id: str) -> None:
    with contextlib.suppress(OSError, GanglyError):  # whoever asked will ask again
        hear(House(Site(home, config)), run_id)


def hear(house: House, run_id: str) -> None:
    dispatcher, rules = Dispatcher(house), house.rules()
    waiting = dispatcher.waiting()
    with house.ledger() as ledger:
        everybodys = [*waiting, *(claim for book in ledger.books() for claim in book.waiting)]
        pool, _ = dispatcher.pool(rules, ledger, everybodys)
        with ledger.lock():
            state = standing(ledger.books(), waiting)
            for victim, claimant in decided(house, pool, rules, state).evictions:
                if victim.run_id == run_id and victim in state.running:
                    whom = f"{claimant.user}'s run {claimant.run_id} in the queue {claimant.queue}"
                    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # which the agent will now send
                    control.ask_to_leave(house.site.run_folder(run_id), whom)
                    ledger.publish(state.to_publish([victim._replace(leaving=True)]))
