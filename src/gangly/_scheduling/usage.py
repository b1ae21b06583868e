"""What each queue holds, waits for and deserves."""

from __future__ import annotations

from collections.abc import Iterable

from gangly._model.queue import Claim, Pool, Queue, QueueUsage
from gangly._scheduling import amounts
from gangly._scheduling.admission import reach


def usage(pool: Pool, queues: Iterable[Queue], claims: Iterable[Claim]) -> list[QueueUsage]:
    """One row for each queue, in their order."""
    queues, claims, rows = list(queues), list(claims), []
    for queue in queues:
        own = [claim for claim in claims if claim.queue == queue.name]
        running = [claim.needs for claim in own if claim.started is not None]
        waiting = [claim.needs for claim in own if claim.started is None]
        held, wanted = amounts.total(running), amounts.total(waiting)
        deserved = amounts.least(amounts.plus(held, wanted), reach(pool, queues, queue))
        borrowed = amounts.minus(held, queue.guarantee) if queue.reclaimable else amounts.NOTHING
        a, b, c, d = map(amounts.whole, (held, wanted, deserved, borrowed))
        rows.append(QueueUsage(queue, a, b, c, d, len(running), len(waiting)))
    return rows
