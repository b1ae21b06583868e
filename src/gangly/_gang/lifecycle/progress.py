"""Carries a gang's state across a wait in the queue, where it has no agent and no clock."""

from __future__ import annotations

from typing import Sequence

from .state import Phase, Progress, Replica, State


def so_far(state: State, replicas: Sequence[Replica], now: float) -> Progress:
    return Progress(
        state.attempt + 1,
        state.restarts,
        state.evictions,
        now - state.began_at,
        [replica.incarnation for replica in replicas],
        [rank for rank, replica in enumerate(replicas) if replica.phase is Phase.SUCCEEDED],
    )


def resumed(progress: Progress, now: float) -> State:
    done = set(progress.succeeded)
    replicas = tuple(
        Replica(Phase.SUCCEEDED if rank in done else Phase.WAITING, incarnation)
        for rank, incarnation in enumerate(progress.incarnations)
    )
    began_at = now - progress.elapsed
    return State(began_at, now, replicas, progress.attempt, progress.restarts, progress.evictions)
