"""One decision over every claim on a machine."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from gangly._model.queue import Claim, Eviction, Pool, Queue, Reason, Start
from gangly._scheduling import amounts
from gangly._scheduling.admission import reach, refusal


class Decision(NamedTuple):
    starts: tuple[Start, ...]
    evictions: tuple[Eviction, ...]
    reason: Callable[[Claim], Reason | None]  # None for a claim that runs or starts now


def decide(
    pool: Pool,
    queues: Iterable[Queue],
    claims: Iterable[Claim],
    now: float,
    ended: Iterable[Claim] = (),
) -> Decision:
    """What starts and what is evicted now.

    `ended` are each user's last few claims that ran and are gone, as they were while they ran.
    They hold nothing, and say whose turn it is between users who hold equally much.
    """
    known = {queue.name: queue for queue in queues}
    claims = sorted(claims, key=lambda claim: (claim.submitted, claim.user, claim.run_id))
    running = [claim for claim in claims if claim.started is not None]
    starts, reasons = [], {}
    for claim in [claim for claim in claims if claim.started is None]:
        if finding := refusal(pool, known.values(), claim):
            reasons[claim] = Reason(finding.code, finding.message)
            continue
        taken = pool.busy.union(*(run.gpus for run in running))
        allowed = pool.gpus if claim.allowed_gpus is None else claim.allowed_gpus
        free = [gpu for gpu in pool.gpus if gpu not in taken and gpu in allowed]
        held = amounts.total(run.needs for run in running)
        own = amounts.total(run.needs for run in running if run.queue == claim.queue)
        room = amounts.least(
            (len(free), pool.cpu - held[1], pool.memory - held[2]),
            amounts.minus(reach(pool, known.values(), known[claim.queue]), own),
        )
        if short := amounts.lacking(claim.needs, room):
            needs, left = amounts.spell(short[0], claim.needs), amounts.figure(short[0], room)
            reasons[claim] = Reason("resources", f"needs {needs}, with {left} free")
        else:
            starts.append(Start(claim.run_id, tuple(free[: claim.needs.gpus]), claim.user))
            running.append(claim._replace(gpus=starts[-1].gpus))
    return Decision(tuple(starts), (), reasons.get)
