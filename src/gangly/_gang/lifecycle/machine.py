"""The pure function from state and news to state and orders."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

from ..rules import Action, Event, Restart
from . import judge, progress
from .state import (
    ACTIVE,
    CANCELLED_EXIT,
    ENDED,
    TIME_LIMIT_EXIT,
    Cancel,
    Cause,
    Cleared,
    Evicted,
    Exited,
    Finish,
    Gang,
    News,
    NextAttempt,
    Order,
    Phase,
    Progress,
    Reason,
    Reclaimed,
    Replica,
    Requeue,
    Restarting,
    Running,
    Start,
    State,
    Stop,
    Stranded,
    Tick,
    Timer,
    Verdict,
)

# Restarts in place back off like a kubelet's, but sooner: this is for trying a job out.
FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 10.0
HEALTHY_LIFE = 600.0
CRASH_LOOP = 6  # short lives in a row
LINGER = 3.0  # ranks end within moments of each other, and the last has yet to print and save

_DROPPED_WHEN_RUNNING = (Event.REPLICA_PENDING, Event.REPLICA_FAILED, Event.REPLICA_EVICTED)


def begin(gang: Gang, now: float, earlier: Progress | None = None) -> tuple[State, list[Order]]:
    fresh = State(now, now, (Replica(),) * len(gang.role_of))
    return step(gang, progress.resumed(earlier, now) if earlier else fresh, Tick(), now)


def step(gang: Gang, state: State, news: News, now: float) -> tuple[State, list[Order]]:
    if state.finished:
        return state, []
    turn = _Turn(gang, state, now)
    turn.hear(news)
    turn.keep_time()
    turn.settle()
    return turn.state._replace(now=now, replicas=tuple(turn.replicas)), turn.orders


def next_deadline(gang: Gang, state: State) -> float | None:
    """When a `Tick` could next change something."""
    if state.verdict or state.yielding:
        return state.lingers_until
    moments = [timer.due for timer in state.timers]
    moments += _time_limits(gang, state.began_at, state.replicas)
    for rank, replica in enumerate(state.replicas):
        if replica.phase is Phase.WAITING and replica.not_before > state.now:
            moments.append(replica.not_before)
        deadline = _replica_deadline(gang, rank, replica)
        if deadline is not None:
            moments.append(deadline)
    return min(moments, default=None)


def _time_limits(gang: Gang, began_at: float, replicas: Sequence[Replica]) -> Iterator[float]:
    if gang.rules.time_limit is not None:
        yield began_at + gang.rules.time_limit
    for name, role in gang.roles.items():
        limit = role.rules.time_limit
        if limit is not None and judge.count(gang, replicas, name, *ENDED) < role.replicas:
            yield began_at + limit


def _replica_deadline(gang: Gang, rank: int, replica: Replica) -> float | None:
    limit = gang.role_of[rank].rules.replica_time_limit
    if limit is None or replica.placed_at is None or replica.phase in ENDED:
        return None
    return replica.placed_at + limit


class _Turn:
    """The scratch copy of the state that one `step` works on."""

    def __init__(self, gang: Gang, state: State, now: float) -> None:
        self.gang = gang
        self.state = state
        self.now = now
        self.replicas = list(state.replicas)
        self.orders: list[Order] = []

    def hear(self, news: News) -> None:
        if isinstance(news, Cancel):
            self._decide(Reason.AGENT_LOST if news.by_signal else Reason.CANCELLED)
        elif isinstance(news, Reclaimed):
            self._reclaimed()
        elif not isinstance(news, Tick):
            self._hear_of_replica(news)
        if isinstance(news, (Cancel, Reclaimed)):
            self._update(lingers_until=None)

    def _hear_of_replica(self, news: Running | Exited | Cleared | Evicted | Stranded) -> None:
        replica = self.replicas[news.rank]
        if news.incarnation != replica.incarnation:
            return
        if isinstance(news, Cleared):
            self._set(news.rank, live=False)
        elif replica.phase not in ACTIVE:
            return
        elif isinstance(news, Running):
            self._running(news.rank)
        elif self.state.verdict:
            self._straggled(news)
        elif isinstance(news, Exited):
            self._exited(news.rank, news.exit_code)
        elif isinstance(news, Evicted):
            self._evicted(news.rank)
        elif isinstance(news, Stranded):
            self._raise(self._cause(Event.GANG_BROKEN, news.rank))

    def keep_time(self) -> None:
        self._mind_time_limits()
        for rank in range(len(self.replicas)):
            deadline = _replica_deadline(self.gang, rank, self.replicas[rank])
            if deadline is not None and deadline <= self.now and not self.state.verdict:
                cause = self._cause(Event.REPLICA_FAILED, rank, TIME_LIMIT_EXIT)
                self._fail(cause._replace(overran=True))
        while due := [timer for timer in self.state.timers if timer.due <= self.now]:
            timer = min(due, key=lambda timer: timer.due)
            self._update(timers=tuple(t for t in self.state.timers if t is not timer))
            self._act(timer.action, timer.cause)
        self._mind_time_limits()  # a restart may have brought back a role whose time is up

    def settle(self) -> None:
        self._judge()
        if self.state.verdict:
            self._wind_down()
            if not any(replica.live for replica in self.replicas):
                self._update(finished=True)
                self.orders.append(Finish(self.state.verdict))
        elif self.state.yielding:
            if not any(replica.live for replica in self.replicas):
                self._update(finished=True)
                self.orders.append(Requeue(progress.so_far(self.state, self.replicas, self.now)))
        elif not any(r.live and r.phase is Phase.WAITING for r in self.replicas):
            # Old and new processes never overlap: they would meet at the same rendezvous.
            self._start_whoever_may()

    def _mind_time_limits(self) -> None:
        limits = _time_limits(self.gang, self.state.began_at, self.replicas)
        if not self.state.verdict and any(limit <= self.now for limit in limits):
            self._judge()  # work that ended in this very turn ended in time
            self._decide(Reason.TIME_LIMIT)

    def _running(self, rank: int) -> None:
        self._set(rank, phase=Phase.RUNNING)
        self._drop_timers(range(rank, rank + 1), _DROPPED_WHEN_RUNNING)

    def _exited(self, rank: int, code: int) -> None:
        self._drop_timers(range(rank, rank + 1), (Event.REPLICA_PENDING,))
        restart = self.gang.role_of[rank].rules.restart
        cause = self._cause(Event.REPLICA_FAILED if code else Event.REPLICA_SUCCEEDED, rank, code)
        if restart is Restart.ALWAYS or (code and restart is Restart.ON_FAILURE):
            self._restart_in_place(cause)
        elif not code:
            self._succeed(rank)
        elif restart is Restart.REPLACE and not judge.written_policy(self.gang, cause):
            self._restart_in_place(cause)
        else:
            self._fail(cause)

    def _straggled(self, news: Exited | Evicted | Stranded) -> None:
        """No rule applies any more."""
        if isinstance(news, Exited):
            self._move(news.rank, Phase.FAILED if news.exit_code else Phase.SUCCEEDED)
        else:
            self._update(lingers_until=None)

    def _succeed(self, rank: int) -> None:
        self._move(rank, Phase.SUCCEEDED)
        role = self.gang.role_of[rank]
        events = [Event.REPLICA_SUCCEEDED]
        if self.gang.index_of(rank) == 0:
            events.append(Event.LEADER_SUCCEEDED)
        if judge.count(self.gang, self.replicas, role.name, Phase.SUCCEEDED) == role.replicas:
            events.append(Event.ROLE_SUCCEEDED)
        for event in events:
            if self.replicas[rank].phase is Phase.SUCCEEDED:
                self._raise(self._cause(event, rank))

    def _fail(self, cause: Cause) -> None:
        self._move(cause.rank, Phase.FAILED)
        self._update(first_failure=self.state.first_failure or cause)
        self._raise(cause)

    def _evicted(self, rank: int) -> None:
        cause = self._cause(Event.REPLICA_EVICTED, rank)
        self._replace(range(rank, rank + 1))  # unless a policy says more, it is only recreated
        self._raise(cause)

    def _reclaimed(self) -> None:
        if self.state.verdict or self.state.yielding:
            return
        ranks = [r for r, replica in enumerate(self.replicas) if replica.phase not in ENDED]
        causes = [self._cause(Event.REPLICA_EVICTED, rank) for rank in ranks or [0]]
        cause = next((c for c in causes if judge.written_policy(self.gang, c)), causes[0])
        policy = judge.policy_for(self.gang, cause)
        action = Action.IGNORE if policy.delay else policy.action  # a queue keeps no timers
        is_counted = action is not Action.IGNORE or self.gang.rules.eviction_restarts is not None
        if action in (Action.SUCCEED, Action.FAIL, Action.ABORT):
            self._act(action, cause)
        elif is_counted and not self._spend_restart(cause):
            self._decide(Reason.OUT_OF_RESTARTS, cause)
        else:
            for rank, replica in enumerate(self.replicas):
                if action is Action.RESTART_GANG or replica.phase is not Phase.SUCCEEDED:
                    self._replace(range(rank, rank + 1))
            self._update(yielding=True, timers=())

    def _restart_in_place(self, cause: Cause) -> None:
        rank, replica = cause.rank, self.replicas[cause.rank]
        role = self.gang.role_of[rank]
        streak = 1 if self.now - replica.started_at >= HEALTHY_LIFE else replica.streak + 1
        backoff = min(FIRST_BACKOFF * 2 ** min(streak - 1, 30), LONGEST_BACKOFF)
        self._move(rank, Phase.FAILED if cause.exit_code else Phase.SUCCEEDED)
        self._set(rank, failures=replica.failures + 1, streak=streak)

        if _reached(self.gang.rules.failure_limit, self.replicas):
            self._decide(Reason.FAILURE_LIMIT, cause)
        elif _reached(
            role.rules.failure_limit, [self.replicas[r] for r in self.gang.ranks[role.name]]
        ):
            self._raise(cause._replace(event=Event.ROLE_FAILED))
        if self.state.verdict or self.replicas[rank].phase is Phase.WAITING:
            return
        if streak < CRASH_LOOP or judge.failures_are_bounded(self.gang, rank):
            self._set(rank, phase=Phase.WAITING, not_before=self.now + backoff)
            self.orders.append(Restarting(None, cause))
        elif cause.exit_code:
            self._decide(Reason.CRASH_LOOP, cause)
        else:
            # Harmless to its peers, one of which may yet complete the job.
            self._set(rank, phase=Phase.FAILED)
            self._update(looped=cause)

    def _raise(self, cause: Cause) -> None:
        if self.state.verdict:
            return
        policy = judge.policy_for(self.gang, cause)
        if not policy.delay:
            self._act(policy.action, cause)
        elif policy.action is not Action.IGNORE:
            timer = Timer(self.now + policy.delay, policy.action, cause)
            self._update(timers=(*self.state.timers, timer))

    def _act(self, action: Action, cause: Cause) -> None:
        if action is Action.SUCCEED:
            self._decide(Reason.COMPLETED, cause)
        elif action is Action.FAIL:
            self._decide(Reason.POLICY, cause)
        elif action is Action.ABORT:
            self._decide(Reason.ABORTED, cause)
        elif action is not Action.IGNORE:
            self._restart(action, cause)

    def _restart(self, action: Action, cause: Cause) -> None:
        if not self._spend_restart(cause):
            self._decide(Reason.OUT_OF_RESTARTS, cause)
            return
        ranks = judge.affected_ranks(self.gang, action, cause.rank)
        self.orders.append(Restarting(action, cause))
        self._replace(ranks)
        if action is Action.RESTART_GANG:
            self._update(restarting=cause, timers=())
        else:
            self._drop_timers(ranks, _DROPPED_WHEN_RUNNING)

    def _spend_restart(self, cause: Cause) -> bool:
        rules, state = self.gang.rules, self.state
        if cause.event is Event.REPLICA_EVICTED and rules.eviction_restarts is not None:
            if state.evictions >= rules.eviction_restarts:
                return False
            self._update(evictions=state.evictions + 1)
        else:
            if state.restarts >= rules.restarts:
                return False
            self._update(restarts=state.restarts + 1)
        return True

    def _replace(self, ranks: range) -> None:
        """Makes them as new, to start once their processes are gone."""
        for rank in ranks:
            self._move(rank, Phase.WAITING)
            self._set(rank, failures=0, streak=0, placed_at=None, not_before=0)
        self._drop_timers(ranks, (Event.REPLICA_PENDING,))
        if self.state.first_failure and self.state.first_failure.rank in ranks:
            self._update(first_failure=None)
        if self.state.looped and self.state.looped.rank in ranks:
            self._update(looped=None)

    def _judge(self) -> None:
        succeeded = None if self.state.verdict else judge.work_succeeded(self.gang, self.replicas)
        if succeeded:
            self._decide(Reason.COMPLETED)
        elif succeeded is None or self.state.timers:
            return  # a delayed action may still bring the work back
        elif self.state.looped and not self.state.first_failure:
            self._decide(Reason.CRASH_LOOP, self.state.looped)
        else:
            self._decide(Reason.TOO_FEW_SUCCEEDED, self.state.first_failure)

    def _decide(self, reason: Reason, cause: Cause | None = None) -> None:
        """The first verdict stands."""
        if self.state.verdict:
            return
        fixed = {
            Reason.COMPLETED: 0,
            Reason.CANCELLED: CANCELLED_EXIT,
            Reason.TIME_LIMIT: TIME_LIMIT_EXIT,
        }
        code = fixed.get(reason, (cause and cause.exit_code) or 1)
        self._update(verdict=Verdict(reason, code, cause), timers=(), restarting=None)
        if reason is Reason.COMPLETED:
            limits = _time_limits(self.gang, self.state.began_at, self.replicas)
            self._update(lingers_until=min([self.now + LINGER, *limits]))
        self._wind_down()

    def _wind_down(self) -> None:
        """Services stay for as long as any work lingers, since that may need them."""
        until = self.state.lingers_until
        lingers = until is not None and self.now < until
        if not (lingers and judge.is_work_going_on(self.gang, self.replicas)):
            self._update(lingers_until=None)
        spared = ENDED if self.state.lingers_until is None else ENDED + ACTIVE
        for rank, replica in enumerate(self.replicas):
            if replica.phase not in spared:
                self._move(rank, Phase.STOPPED)

    def _start_whoever_may(self) -> None:
        if self.state.restarting:
            self._update(restarting=None, attempt=self.state.attempt + 1)
            self.orders.append(NextAttempt(self.state.attempt))
        for name, role in self.gang.roles.items():
            ranks = self.gang.ranks[name]
            waiting = [rank for rank in ranks if self.replicas[rank].phase is Phase.WAITING]
            if not waiting:
                continue
            due = [rank for rank in waiting if self.replicas[rank].not_before <= self.now]
            # One that restarts in place has kept its place and need not wait its turn again.
            again = [rank for rank in due if self.replicas[rank].placed_at is not None]
            new = [rank for rank in due if self.replicas[rank].placed_at is None]
            if not judge.may_start(self.gang, self.replicas, role):
                new = []
            elif role.rules.parallelism is not None:
                placed = [self.replicas[rank] for rank in ranks]
                taken = sum(r.placed_at is not None and r.phase not in ENDED for r in placed)
                new = new[: max(role.rules.parallelism - taken, 0)]
            for rank in again + new:
                self._start(rank)

    def _start(self, rank: int) -> None:
        replica = self.replicas[rank]
        in_place = replica.placed_at is not None
        self._set(
            rank,
            phase=Phase.STARTING,
            incarnation=replica.incarnation + 1,
            live=True,
            placed_at=replica.placed_at if in_place else self.now,
            started_at=self.now,
        )
        is_new_pod = not in_place or self.gang.role_of[rank].rules.restart is Restart.REPLACE
        self.orders.append(Start(rank, replica.incarnation + 1, not is_new_pod))
        if not in_place:
            self._raise(self._cause(Event.REPLICA_PENDING, rank))

    def _move(self, rank: int, phase: Phase) -> None:
        if self.replicas[rank].phase in ACTIVE:
            self.orders.append(Stop(rank))
        self._set(rank, phase=phase)

    def _drop_timers(self, ranks: range, events: tuple[Event, ...]) -> None:
        timers = self.state.timers
        kept = (t for t in timers if t.cause.rank not in ranks or t.cause.event not in events)
        self._update(timers=tuple(kept))

    def _cause(self, event: Event, rank: int, exit_code: int | None = None) -> Cause:
        return Cause(event, rank, self.replicas[rank].incarnation, exit_code)

    def _set(self, rank: int, **changes: Any) -> None:
        self.replicas[rank] = self.replicas[rank]._replace(**changes)

    def _update(self, **changes: Any) -> None:
        self.state = self.state._replace(**changes)


def _reached(limit: int | None, replicas: list[Replica]) -> bool:
    return limit is not None and sum(replica.failures for replica in replicas) >= limit
