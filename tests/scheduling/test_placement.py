"""Which GPUs a gang gets."""

import random
from itertools import combinations

from gangly._scheduling.decision import decide
from tests.scheduling.world import DEFAULT, claim, machine, running


def linked(size, score):
    pairs = combinations(range(size), 2)
    return machine(size, links={frozenset((f"g{a}", f"g{b}")): score(a, b) for a, b in pairs})


def places(pool, *claims):
    starts = decide(pool, [DEFAULT], claims, 100).starts
    return [[int(gpu[1:]) for gpu in start.gpus] for start in starts]


BRIDGED = linked(8, lambda a, b: 9 if b - a == 4 else 1)


def test_busy_held_and_invisible_gpus_are_passed_over():
    pool = machine(6, busy=frozenset({"g1"}))
    confined = claim("x", 2, allowed_gpus=frozenset({"g1", "g2", "g3", "g5", "elsewhere"}))
    assert places(pool, running("r", [2]), confined) == [[3, 5]]


def test_a_free_choice_leaves_a_confined_run_its_gpus():
    confined = claim("y", 1, allowed_gpus=frozenset({"g0"}))
    assert places(machine(2), claim("x", 1), confined) == [[1], [0]]


def test_each_replica_gets_a_bridged_pair():
    assert places(BRIDGED, claim("x", 4, replica_gpus=(2, 0, 2))) == [[0, 4, 1, 5]]
    assert places(BRIDGED, claim("x", 3, replica_gpus=(1, 2))) == [[1, 0, 4]]


def test_a_single_gpu_does_not_break_up_a_pair():
    assert places(BRIDGED, running("r", [2]), claim("x", 1)) == [[6]]


def test_the_choice_among_eight_is_the_best_there_is():
    rng = random.Random(0)
    for count in [2, 3, 4, 5, 6] * 4:
        scores = {pair: rng.randrange(9) for pair in combinations(range(8), 2)}

        def strength(chosen, scores=scores):
            return sum(scores[pair] for pair in combinations(sorted(chosen), 2))

        [chosen] = places(linked(8, lambda a, b, scores=scores: scores[a, b]), claim("x", count))
        assert strength(chosen) == max(map(strength, combinations(range(8), count)))


def test_an_island_is_found_among_sixteen():
    pool = linked(16, lambda a, b: 9 if a % 2 == b % 2 else 1)
    assert places(pool, running("r", [0]), claim("x", 8)) == [list(range(1, 16, 2))]


def test_replica_sizes_that_do_not_add_up_are_ignored():
    for sizes in [(), (3, 3), (-1, 3, 2)]:
        assert places(BRIDGED, claim("x", 4, replica_gpus=sizes)) == [[0, 1, 4, 5]]
