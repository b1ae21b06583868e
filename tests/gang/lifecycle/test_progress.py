import pytest

from gangly._gang.lifecycle import machine
from gangly._gang.lifecycle.state import Cancel, Cleared, Reclaimed
from gangly._gang.rules import Action, Event
from tests.gang.lifecycle.world import VOLCANO, World, on


def requeued(world):
    """Evicts the gang, and grants it new places a day later."""
    world.tell(Reclaimed())
    if not world.state.verdict:
        world.now += 86_400
        world.state, _ = machine.begin(world.gang, world.now, world.orders[-1].progress)
    return world


def test_an_eviction_costs_neither_a_restart_nor_time():
    world = World(time_limit=100)
    world.after(60)
    requeued(world)
    assert (world.state.attempt, world.state.restarts, world.starts) == (2, 0, [2, 2])
    assert machine.next_deadline(world.gang, world.state) == world.now + 40


@pytest.mark.parametrize(("rules", "starts"), [({}, [2, 2]), (VOLCANO, [1, 2])])
def test_finished_replicas_run_again_only_where_a_gang_restarts_whole(rules, starts):
    world = World(**rules)
    world.exit(0)
    assert requeued(world).starts == starts


def test_evictions_have_a_budget_of_their_own():
    world = requeued(World(eviction_restarts=1, restarts=5))
    assert requeued(world).verdict == ("out_of_restarts", 1)


@pytest.mark.parametrize(("delay", "verdict"), [(0, ("policy", 1)), (600, False)])
def test_a_policy_may_end_it_at_once_but_cannot_wait_in_the_queue(delay, verdict):
    world = World(policies=(on(Event.REPLICA_EVICTED, Action.FAIL, delay=delay),))
    assert requeued(world).verdict == verdict


def test_a_cancel_overtakes_an_eviction():
    world = World(prompt=False)
    for news in (Reclaimed(), Cancel()):
        world.tell(news)
    for rank in (0, 1):
        world.about(Cleared, rank)
    assert world.verdict == ("cancelled", 130)
