"""Whose turn it is: fair share between queues, and between the users of a queue."""

from __future__ import annotations

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heapreplace
from math import inf

from gangly._model.queue import Claim, Queue
from gangly._scheduling import amounts
from gangly._scheduling.amounts import NOTHING, Amount
from gangly._scheduling.census import Census, rank
from gangly._scheduling.shares import weight

STARVING_SECONDS = 3 * 86_400  # after this long at the front of its lane, a claim leads the line
_LONGEST_BELIEVED_SECONDS = 365 * 86_400


class Lane:
    """One user's claims in one queue, in that user's own order."""

    def __init__(self, user: str, claims: list[Claim], use: Amount, past: list[Claim]) -> None:
        self.user, self.claims, self.use = user, claims, use
        self._past = past
        self.cursor = 0  # claims before it have been passed over in this round
        self.since = inf

    def note_front(self, now: float, moved: bool = False) -> None:
        """Works out since when the first claim has had nothing of this lane ahead of it."""
        if moved or not self.claims:
            self.since = now
            return
        front = rank(self.claims[0])
        since = front[1]
        for claim in self._past:
            if claim.started is not None and claim.started > since and rank(claim) < front:
                since = claim.started
        self.since = since if now - _LONGEST_BELIEVED_SECONDS < since < now else now


class Line:
    """Every lane. A run that has only just started is in its lane still, and is not counted."""

    def __init__(self, census: Census, ended: Iterable[Claim]) -> None:
        self._census = census
        self.lanes: dict[str, list[Lane]] = {name: [] for name in sorted(census.queues)}
        self.use = dict.fromkeys(census.queues, NOTHING)
        holds, past, fresh = defaultdict(list), defaultdict(list), defaultdict(list)
        for _, claim, queue, amount, _, settled in census.runs:
            if queue is not None and settled:
                holds[queue, claim.user].append(amount)
                past[queue, claim.user].append(claim)
            elif queue is not None:
                fresh[queue, claim.user].append(claim._replace(needs=amounts.whole(amount)))
        for claim in ended:
            past[claim.queue, claim.user].append(claim)
        for key in sorted({*holds, *fresh, *census.waiting}):
            queue, user = key
            use, claims = amounts.total(holds[key]), list(census.waiting.get(key, ()))
            self.use[queue] = amounts.plus(self.use[queue], use)
            for claim in fresh[key]:
                insort(claims, claim, key=rank)
            if claims:
                self.lanes[queue].append(Lane(user, claims, use, past[key]))
                self.lanes[queue][-1].note_front(census.now)

    def turns(self, queues: Iterable[Queue]) -> Iterator[tuple[Queue, Lane]]:
        """The lane that is next, again and again, until each one's cursor has reached its end."""
        heaps = {}
        for queue in queues:
            for lane in self.lanes[queue.name]:
                lane.cursor = 0
            if heap := [self._entry(lane) for lane in self.lanes[queue.name] if lane.claims]:
                heapify(heap)
                heaps[queue.name] = heap

        def precedence(name: str) -> tuple[float, float, float, str]:
            starving, _, since, _, _ = heaps[name][0]
            return starving, self._part(self.use[name]) / weight(known[name]), since, name

        known = self._census.queues
        order = [precedence(name) for name in heaps]
        heapify(order)
        while order:
            name = order[0][-1]
            heap = heaps[name]
            lane = heap[0][-1]
            yield known[name], lane
            if lane.cursor < len(lane.claims):
                heapreplace(heap, self._entry(lane))
            else:
                heappop(heap)
            if heap:
                heapreplace(order, precedence(name))
            else:
                heappop(order)

    def serve(self, lane: Lane) -> None:
        """Takes the claim at the cursor out of line, and counts it."""
        claim = lane.claims.pop(lane.cursor)
        lane.use = amounts.plus(lane.use, claim.needs)
        self.use[claim.queue] = amounts.plus(self.use[claim.queue], claim.needs)
        if lane.cursor == 0:
            lane.note_front(self._census.now, moved=True)

    def _entry(self, lane: Lane) -> tuple[float, float, float, str, Lane]:
        starving = lane.since if lane.since <= self._census.now - STARVING_SECONDS else inf
        return starving, self._part(lane.use), lane.since, lane.user, lane

    def _part(self, use: Amount) -> float:
        """The largest part that it is of any of the machine's resources."""
        gpus, cpu, memory = self._census.size
        return round(max(use[0] / (gpus or 1), use[1] / (cpu or 1), use[2] / (memory or 1)), 9)
