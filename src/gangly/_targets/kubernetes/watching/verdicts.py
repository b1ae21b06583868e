"""Chooses among the agents', the controllers' and gangly's own word on how a run ended. Pure."""

from __future__ import annotations

from typing import NamedTuple

from gangly._gang.journal.events import Record
from gangly._gang.spread import contract
from gangly._model.run import State
from gangly._targets.kubernetes.handle import AGENT
from gangly._targets.kubernetes.watching import kinds, standing
from gangly._targets.kubernetes.watching.objects import at, moment
from gangly._targets.kubernetes.watching.pods import is_live, members, present
from gangly._targets.kubernetes.watching.sight import Sight

PATIENCE = 60  # seconds for agents or a controller to act on a verdict by themselves
_OVERDUE = 30  # seconds past its grace, after which a deleted pod is taken to be on a dead node


class Ruling(NamedTuple):
    verdict: Record
    is_final: bool  # nothing of it runs any more, or nothing that its controller means to stop
    needs_halting: bool  # its controllers do not know that it is over


def rule(
    sight: Sight, journal: Record | None, imposed: Record | None, *, was_seen: bool
) -> Ruling | None:
    """`journal` is the agents' verdict, and `imposed` one with which it was stopped from here."""
    imposed = standing.imposed(sight) or imposed
    if not imposed and not sight.foreign:
        imposed = standing.scheduling_failure(sight) or standing.half_placed(sight)
    agents = _agents(sight, journal)
    controllers = standing.ending(sight, was_seen=was_seen)
    own = agents or controllers
    if imposed and not (own and (own["reason"] == "completed" or own["time"] < imposed["time"])):
        verdict = agents if agents and agents["reason"] == "cancelled" else imposed
        is_up_to_agents = sight.handle.mode == AGENT and verdict["reason"] == "cancelled"
        is_due = not is_up_to_agents or _has_outstayed(verdict, sight)
        return Ruling(verdict, not _lingers(sight), is_due and _is_undecided(sight))
    if agents:
        is_due = _has_outstayed(agents, sight)
        return Ruling(agents, not _runs(sight), is_due and _is_undecided(sight))
    if controllers:
        return Ruling(controllers, bool(sight.jobs) or not _lingers(sight), _is_undecided(sight))
    return None


def _agents(sight: Sight, journal: Record | None) -> Record | None:
    if sight.handle.mode != AGENT:
        return None
    said = [journal] if journal else []
    for member in members(sight.handle, sight.pods):
        if message := contract.read_message(at(member.ending, "message") or ""):
            when = moment(at(member.ending, "finishedAt")) or sight.time
            said.append({"time": when, **message, "type": "ended"})
    best = min(said, key=lambda verdict: bool(verdict.get("alone")), default=None)
    may_be_bettered = best and best.get("alone") and _runs(sight) and not _is_late(best, sight)
    return None if may_be_bettered else best


def _has_outstayed(verdict: Record, sight: Sight) -> bool:
    """Halting deletes pods, and their logs, so agents that are leaving by themselves are let be."""
    return _is_late(verdict, sight) or (not _runs(sight) and _has_leftovers(sight))


def _is_late(verdict: Record, sight: Sight) -> bool:
    return bool(sight.time > verdict["time"] + PATIENCE)


def _is_undecided(sight: Sight) -> bool:
    return not all(map(kinds.outcome, sight.jobs))


def _is_overdue(pod: object, sight: Sight) -> bool:
    due = moment(at(pod, "metadata", "deletionTimestamp"))
    return due is not None and sight.time > due + _OVERDUE


def _runs(sight: Sight) -> bool:
    everyone = members(sight.handle, sight.pods)
    return any(m.state is State.RUNNING and not _is_overdue(m.pod, sight) for m in everyone)


def _lingers(sight: Sight) -> bool:
    return any(is_live(pod) and not _is_overdue(pod, sight) for pod in sight.pods)


def _has_leftovers(sight: Sight) -> bool:
    seated = present(members(sight.handle, sight.pods))
    unfinished = (m.state in (State.PENDING, State.RUNNING) for m in seated.values())
    return len(seated) < len(sight.handle.seats()) or any(unfinished)
