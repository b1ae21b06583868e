"""Claims come from other users' files."""

from math import inf, nan

import pytest

from gangly._model.queue import Capability, Queue, Resources
from gangly._scheduling.decision import decide
from gangly._scheduling.usage import usage
from tests.scheduling.world import DEFAULT, claim, machine, running, started

NOW = 1.8e9
QUEUES = [
    DEFAULT,
    Queue("closed", open=False),
    Queue("private", capability=Capability(gpus=1), users=frozenset({"z"})),
    Queue("scavenger", reclaimable=True),
]
HONEST = claim("honest", 1, 1, 1, user="z", submitted=NOW - 5)


def outcome(gpus, *claims):
    pool = machine(gpus)
    decision = decide(pool, QUEUES, claims, NOW)
    assert all(row.held >= (0, 0, 0) for row in usage(pool, QUEUES, claims))
    for each in claims:
        reason = decision.reason(each)
        assert reason is None or reason.message.isprintable()
    return decision


@pytest.mark.parametrize(
    "change",
    [
        {"queue": "closed"},
        {"queue": "private"},
        {"queue": "no\x1bwhere"},
        {"needs": Resources(3)},
        {"needs": Resources(10**400, 10**400, 10**400)},
        {"needs": Resources(2, -1)},
        {"needs": Resources(2, nan)},
        {"needs": Resources(2, inf)},
        {"allowed_gpus": frozenset()},
    ],
)
def test_a_claim_that_may_not_start_neither_blocks_nor_evicts(change):
    absurd = claim("absurd", 2, submitted=NOW - 9e5)._replace(**change)
    decision = outcome(2, running("borrower", [0], queue="scavenger"), absurd, HONEST)
    assert (started(decision), decision.evictions) == (["honest"], ())
    assert decision.reason(absurd).place is None


@pytest.mark.parametrize("submitted", [NOW + 1e6, 0, -(10**400), 10**400, inf, -inf, nan])
def test_an_impossible_time_wins_no_place(submitted):
    absurd = claim("absurd", 1, submitted=submitted, priority=10**400)
    assert started(outcome(1, absurd, HONEST)) == ["honest"]


@pytest.mark.parametrize(
    "change",
    [
        {"needs": Resources(10**400, 10**400, 10**400)},
        {"needs": Resources(-5, nan, -1)},
        {"gpus": ("g0", "g0", "elsewhere")},
        {"started": nan},
        {"started": -(10**400), "time_limit": 10**400},
        {"started": inf, "time_limit": nan},
        {"queue": "nowhere"},
    ],
)
def test_an_absurd_running_claim_keeps_its_gpus_and_no_more(change):
    gang = claim("gang", 2, user="y", submitted=NOW - 1)
    decision = outcome(2, running("absurd", [0])._replace(**change), HONEST, gang)
    assert decision.starts == (("honest", ("g1",), "z"),)


def test_an_intruder_does_not_use_up_a_queues_capability():
    intruder = running("intruder", [0], queue="private")
    assert started(outcome(2, intruder, HONEST._replace(queue="private"))) == ["honest"]


def test_a_gpu_that_two_claims_name_is_not_freed_by_evicting_one():
    claims = running("borrower", [0], queue="scavenger"), running("forged", [0]), HONEST
    assert outcome(1, *claims)[:2] == ((), ())


def test_a_run_starts_once_and_a_namesake_is_somebody_else():
    assert len(outcome(4, HONEST, HONEST._replace(queue="scavenger")).starts) == 1
    assert not outcome(4, HONEST, running("honest", [0], user="z")).starts
    assert outcome(4, HONEST, running("honest", [0])).starts == (("honest", ("g1",), "z"),)


def test_a_name_cannot_write_to_the_terminal():
    leaving = running("\x1b[2J", [0], leaving=True)
    assert "'\\x1b[2J'" in outcome(1, leaving, HONEST).reason(HONEST).message
