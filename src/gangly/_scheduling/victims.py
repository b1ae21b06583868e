"""The fewest gangs whose end would make up a shortage."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from gangly._scheduling import amounts
from gangly._scheduling.amounts import KINDS, NOTHING, ROUNDING, Amount, lacking

T = TypeVar("T")

# The problem is hard when several resources are short at once. Past these bounds the answer is
# one from which no gang can be left out, which is still the fewest if one resource is short.
_MOST_STEPS = 2000
_MOST_VICTIMS = 32


def fewest(candidates: Iterable[tuple[T, Amount]], shortage: Amount) -> list[T]:
    """Candidates come with what each would free, and the earlier are taken in preference."""
    names, gains = [], []
    for name, gain in candidates:
        if not lacking(shortage, gain):
            return [name]
        if any(useful := amounts.least(gain, shortage)):
            names.append(name)
            gains.append(useful)
    chosen = _greedy(gains, shortage)
    if len(chosen) <= _MOST_VICTIMS:
        search = _Search(gains)
        found = (search.cover(shortage, count, 0) for count in range(2, len(chosen) + 1))
        chosen = next(filter(None, found), chosen)
    return [names[index] for index in chosen]


def _greedy(gains: list[Amount], shortage: Amount) -> list[int]:
    def worth(index: int) -> float:
        return sum(gains[index][kind] / shortage[kind] for kind in KINDS if shortage[kind])

    chosen, freed = [], NOTHING
    for index in sorted(range(len(gains)), key=worth, reverse=True):
        if lacking(shortage, freed):
            chosen.append(index)
            freed = amounts.plus(freed, gains[index])
    for index in chosen[::-1]:
        if not lacking(shortage, amounts.minus(freed, gains[index])):
            chosen.remove(index)
            freed = amounts.minus(freed, gains[index])
    return chosen


class _Search:
    def __init__(self, gains: list[Amount]) -> None:
        self._gains, self._steps = gains, 0
        self._largest = [
            sorted(((gain[kind], index) for index, gain in enumerate(gains)), reverse=True)
            for kind in KINDS
        ]

    def cover(self, shortage: Amount, count: int, start: int) -> list[int] | None:
        """The first choice of `count` gains, from `start` on, that is enough."""
        short = [kind for kind in KINDS if shortage[kind] > ROUNDING]
        if not short:
            return []
        self._steps += 1
        if self._steps > _MOST_STEPS:
            return None
        for kind in short:
            later = (amount for amount, index in self._largest[kind] if index >= start)
            if sum(islice(later, count)) + ROUNDING < shortage[kind]:
                return None
        tried = set()
        for index, gain in enumerate(self._gains[start:], start):
            if gain not in tried:
                tried.add(gain)
                rest = self.cover(amounts.minus(shortage, gain), count - 1, index + 1)
                if rest is not None:
                    return [index, *rest]
        return None
