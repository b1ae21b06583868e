"""Gangs, priorities, fair share and backfill."""

import pytest

from gangly._model.queue import Capability, Queue, Resources
from gangly._scheduling.decision import decide
from tests.scheduling.world import DEFAULT, HOUR, World, claim, machine, running, started


def starts(pool, *claims, queues=(DEFAULT,), now=100, ended=()):
    return started(decide(pool, queues, claims, now, ended))


@pytest.mark.parametrize("resource", ["gpus", "cpu"])
def test_of_two_gangs_of_three_on_four_places_one_gets_all_and_the_other_nothing(resource):
    world = World(machine(4, cpu=4))
    world.submit(claim("first", **{resource: 3}), 10)
    world.submit(claim("second", user="b", **{resource: 3}), 10)
    [start] = world.step().starts
    assert (start.run_id, len(start.gpus)) == ("first", 3 if resource == "gpus" else 0)
    world.advance(5)
    assert started(world.step()) == []
    world.advance(5)
    assert started(world.step()) == ["second"]


def test_tenths_of_a_core_add_up():
    claims = [claim(f"{n:02}", cpu=0.1) for n in range(31)]
    assert len(starts(machine(0, cpu=3), *claims)) == 30


def test_a_job_that_asks_for_nothing_starts_on_a_full_and_reserved_machine():
    full = running("full", [0], cpu=32, memory=64)
    assert starts(machine(1), full, claim("gang", 1, 32), claim("free"), now=9 * HOUR) == ["free"]


def test_a_priority_orders_only_its_users_own_runs():
    old, urgent = claim("old", 1), claim("urgent", 1, priority=10**30, submitted=50)
    assert starts(machine(1), old, urgent) == ["urgent"]
    assert starts(machine(1), old._replace(user="b"), urgent) == ["old"]


def test_the_user_who_holds_least_goes_first():
    backlog = [claim(f"a{n}", 1) for n in range(4)]
    late = [claim(f"b{n}", 1, user="b", submitted=50) for n in range(4)]
    assert starts(machine(4), running("held", [0]), *backlog, *late) == ["b0", "a0", "b1"]


def test_users_take_turns_on_one_gpu():
    world = World(machine(1))
    for user in "ab":
        for number in range(3):
            world.submit(claim(f"{user}{number}", 1, user=user), 60)
        world.advance(1)
    while world.claims:
        world.step()
        world.advance(60)
    assert world.log == ["a0", "b0", "a1", "b1", "a2", "b2"]


def test_queues_share_by_weight():
    queues = [Queue("heavy", 3), Queue("light")]
    claims = [claim(f"{q.name}{n}", 1, queue=q.name) for q in queues for n in range(8)]
    names = starts(machine(8), *claims, queues=queues)
    assert sorted(name[:5] for name in names) == ["heavy"] * 6 + ["light"] * 2


def test_small_jobs_pass_a_gang_for_four_hours():
    claims = running("long", [0, 1]), claim("gang", 4, submitted=10), claim("z", 1, submitted=20)
    assert starts(machine(4), *claims, now=4 * HOUR) == ["z"]
    assert starts(machine(4), *claims, now=4 * HOUR + 10) == []


def test_a_large_gang_is_reserved_for_once_only_latecomers_are_in_its_way():
    latecomer = running("late", [0], submitted=20, started=20)
    assert starts(machine(4), latecomer, claim("gang", 4), claim("z", 1, submitted=30)) == []


def test_a_reservation_lets_through_what_ends_in_time_or_is_not_needed():
    gang, now = claim("gang", 3), 5 * HOUR
    holder = running("holder", [0, 1], user="b", time_limit=6 * HOUR)

    def passes(gpus, time_limit):
        small = claim("z", gpus, submitted=now, time_limit=time_limit)
        return starts(machine(4), holder, gang, small, now=now) == ["z"]

    assert passes(2, HOUR)
    assert passes(1, None)
    assert not passes(2, HOUR + 1)
    assert not passes(2, None)
    assert not passes(2, -1)


@pytest.mark.parametrize(("cpu", "expected"), [(8, ["z"]), (9, [])])
def test_a_cpu_job_is_held_back_only_if_it_could_delay_the_reserved_gang(cpu, expected):
    holder, gang = running("holder", range(4), cpu=20, user="b"), claim("gang", 4, cpu=24)
    small = claim("z", cpu=cpu, submitted=10)
    assert starts(machine(4), holder, gang, small, now=5 * HOUR) == expected


def test_a_gang_at_its_queues_capability_holds_back_that_queue_alone():
    queues = [Queue("capped", capability=Capability(gpus=2)), DEFAULT]
    claims = [
        running("holder", [0], queue="capped"),
        claim("gang", 2, queue="capped", submitted=10),
        claim("same", 1, queue="capped", submitted=20),
        claim("other", 3, submitted=20),
    ]
    assert starts(machine(4), *claims, queues=queues, now=5 * HOUR) == ["other"]


def test_a_reservation_keeps_only_gpus_that_its_gang_can_see():
    gang = claim("gang", 2, allowed_gpus=frozenset({"g0", "g1"}))
    claims = running("holder", [0], user="b"), gang, claim("z", 2, submitted=10)
    [start] = decide(machine(4), [DEFAULT], claims, 5 * HOUR).starts
    assert start.gpus == ("g2", "g3")


def test_nothing_is_reserved_for_a_gang_that_waits_for_an_outside_process():
    pool = machine(4, busy=frozenset({"g0"}))
    assert starts(pool, claim("gang", 4), claim("z", 1, submitted=10), now=5 * HOUR) == ["z"]


def test_after_three_days_a_gang_leads_even_if_its_user_holds_the_most():
    def outcome(now):
        claims = running("own", [0]), running("other", [1], user="b"), claim("gang", 3, submitted=1)
        return starts(machine(4), *claims, claim("z", 1, user="c", submitted=now), now=now)

    assert outcome(71 * HOUR) == ["z"]
    assert outcome(73 * HOUR) == []


def test_an_old_backlog_does_not_outrank_a_newcomer():
    backlog, now = [claim(f"a{n}", 1) for n in range(9)], 100 * HOUR
    newcomer = claim("new", 1, user="b", submitted=now)
    assert starts(machine(2), *backlog, newcomer, now=now) == ["a0", "new"]


def test_a_queues_guarantee_does_not_undo_a_priority():
    queues = [Queue("default", guarantee=Resources(1))]
    claims = claim("small", 1), claim("urgent", 4, priority=1, submitted=10)
    assert starts(machine(4), *claims, queues=queues) == ["urgent"]
