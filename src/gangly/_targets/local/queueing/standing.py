"""Everybody's claims as the scheduling function takes them, and what we publish. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from gangly._model.queue import Claim
from gangly._scheduling.decision import ENDED_PER_USER
from gangly._targets.local.queueing.books import fitting
from gangly._targets.local.queueing.ledger import Book

_MOST_WAITING = 1000


class Standing(NamedTuple):
    running: tuple[Claim, ...]  # ours, like the next two
    waiting: tuple[Claim, ...]
    ended: tuple[Claim, ...]
    others: tuple[Book, ...]

    def claims(self, disregarded: Collection[str] = ()) -> list[Claim]:
        """A run that nobody is there to start must not keep a place in line."""
        claims = [*self.running, *self.waiting]
        for book in self.others:
            claims += book.running
            if book.attended and book.name not in disregarded:
                claims += book.waiting
        return claims

    def history(self) -> list[Claim]:
        return [*self.ended, *(c for book in self.others for c in _latest(book.ended))]

    def to_publish(self, started: Iterable[Claim] = ()) -> tuple[Claim, ...]:
        running = {claim.run_id: claim for claim in (*self.running, *started)}
        waiting = [claim for claim in self.waiting if claim.run_id not in running]
        named = {*running, *(claim.run_id for claim in waiting)}
        ended = [claim for claim in self.ended if claim.run_id not in named]
        holding = [claim for claim in running.values() if any(claim.needs)]
        idle = [claim for claim in running.values() if not any(claim.needs)]
        waiting.sort(key=lambda claim: -claim.priority)  # others need only the head of our line
        return tuple(fitting((*holding, *ended, *waiting[:_MOST_WAITING], *idle)))


def standing(books: Sequence[Book], waiting: Iterable[Claim]) -> Standing:
    """`waiting` is from our tickets, which know better than our book."""
    own = next((book for book in books if book.own), Book("", own=True))
    running = {claim.run_id for claim in own.running}
    return Standing(
        own.running,
        tuple(sorted((c for c in waiting if c.run_id not in running), key=_age)),
        _latest(own.ended),
        tuple(book for book in books if book is not own),
    )


def published(books: Sequence[Book]) -> set[Claim]:
    return {c for book in books if book.own for c in (*book.running, *book.ended, *book.waiting)}


def _age(claim: Claim) -> tuple[float, str]:
    return claim.submitted, claim.run_id


def _latest(claims: Iterable[Claim]) -> tuple[Claim, ...]:
    return tuple(sorted(claims, key=lambda claim: claim.started or 0)[-ENDED_PER_USER:])
