"""Which of the free GPUs a gang gets, and which of those go to each replica."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from math import comb

from gangly._model.queue import Claim, Pool

_MOST_CHOICES = 300  # every choice among ten GPUs is weighed; among more, a set is grown

Links = dict[int, dict[int, int]]  # between GPUs, by their place in the pool


def first(mask: int, count: int) -> int:
    """The first `count` GPUs of a mask, or all of them."""
    rest = mask
    for _ in range(min(count, mask.bit_count())):
        rest &= rest - 1
    return mask ^ rest


def choose(pool: Pool, free: int, sought: int, claim: Claim) -> tuple[str, ...]:
    """The best-connected GPUs in rank order. Where links do not decide, `sought` ones go last."""
    count = claim.needs.gpus
    if not (pool.links and count):
        mask = first(free & ~sought, count)
        mask |= first(free & sought, count - mask.bit_count())
        return tuple(pool.gpus[place] for place in _places(mask))
    places = list(_places(free))
    links = {
        a: {b: pool.links.get(frozenset((pool.gpus[a], pool.gpus[b])), 0) for b in places if b != a}
        for a in places
    }
    ties = {place: sum(links[place].values()) for place in places}

    def merit(chosen: Sequence[int]) -> tuple[int, ...]:
        # Its last part leaves the GPUs that stay free as well connected as they can be.
        contended = sum(sought >> place & 1 for place in chosen)
        return *_strength(links, chosen), -contended, -sum(ties[place] for place in chosen)

    chosen = max(_choices(links, places, count), key=merit)
    sizes = claim.replica_gpus
    if sum(sizes) == count and min(sizes) >= 0 and 1 < max(sizes) < count:
        chosen = _deal(links, chosen, [size for size in sizes if size])
    return tuple(pool.gpus[place] for place in chosen)


def _places(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def _strength(links: Links, places: Sequence[int]) -> tuple[int, int]:
    pairs = [links[a][b] for a, b in combinations(places, 2)]
    return sum(pairs), min(pairs, default=0)


def _choices(links: Links, places: list[int], count: int) -> Iterable[Sequence[int]]:
    if comb(len(places), count) <= _MOST_CHOICES:
        return combinations(places, count)
    return (_grow(links, places, seed, count) for seed in places)


def _grow(links: Links, places: list[int], seed: int, count: int) -> list[int]:
    chosen, pull = [seed], {place: links[seed][place] for place in places if place != seed}
    while len(chosen) < count:
        chosen.append(max(pull, key=pull.__getitem__))
        del pull[chosen[-1]]
        for place in pull:
            pull[place] += links[chosen[-1]][place]
    return sorted(chosen)


def _deal(links: Links, chosen: Sequence[int], sizes: list[int]) -> list[int]:
    """The largest replicas pick first; then replicas trade GPUs while that helps."""
    left = list(chosen)
    hands: list[list[int]] = [[] for _ in sizes]
    for replica in sorted(range(len(sizes)), key=lambda replica: -sizes[replica]):
        choices = _choices(links, left, sizes[replica])
        hands[replica] = list(max(choices, key=lambda hand: _strength(links, hand)))
        left = [place for place in left if place not in hands[replica]]
    while any(_trade(links, one, other) for one, other in combinations(hands, 2)):
        pass
    return [place for hand in hands for place in sorted(hand)]


def _trade(links: Links, one: list[int], other: list[int]) -> bool:
    before = _strength(links, one)[0] + _strength(links, other)[0]
    for i, j in product(range(len(one)), range(len(other))):
        one[i], other[j] = other[j], one[i]
        if _strength(links, one)[0] + _strength(links, other)[0] > before:
            return True
        one[i], other[j] = other[j], one[i]
    return False
