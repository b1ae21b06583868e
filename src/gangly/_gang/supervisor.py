"""Starts, watches and stops the processes of this host's replicas, and reports what they do."""

from __future__ import annotations

import os
import selectors
import time
from collections import deque
from typing import Any

from . import process_table
from .child import CANNOT_RUN, Child
from .journal.events import EventWriter
from .journal.output import OutputWriter, Source
from .launch import Launch, Spawn, identity, launch_for
from .layout import Layout, Seat
from .lifecycle.state import Cleared, Exited, News, Running
from .plan import GangPlan
from .stopping import Stopper
from .wiring.common import Kind

_SWEEP_EVERY = 0.05  # a grandchild's death sends us no signal


class _Life:
    """One incarnation of a replica."""

    def __init__(self, seat: Seat, attempt: int, incarnation: int) -> None:
        self.seat = seat
        self.source = Source(attempt, incarnation, seat.role.name, seat.number)
        self.unstarted: deque[Spawn] = deque()
        self.children: list[Child] = []
        self.running = False
        self.over = False  # its outcome is known, or it is being stopped
        self.reported = False

    def unfinished(self, *kinds: Kind) -> bool:
        return any(child.exit_code is None and child.spawn.kind in kinds for child in self.children)

    def awaits_setup(self) -> bool:
        return bool(self.unstarted) and self.unstarted[0].kind is Kind.SETUP


class Supervisor:
    def __init__(
        self,
        plan: GangPlan,
        events: EventWriter,
        output: OutputWriter,
        selector: selectors.BaseSelector,
        adopts_orphans: bool,
    ) -> None:
        self._events = events
        self._output = output
        self._selector = selector
        self._stopper = Stopper(plan.grace, adopts_orphans)
        self._secrets = [os.fsencode(os.environ.get(name, "")) for name in plan.secrets]
        self._shell = "/bin/bash" if os.access("/bin/bash", os.X_OK) else "/bin/sh"
        self._lives: dict[int, _Life] = {}
        self._children: dict[int, tuple[_Life, Child]] = {}
        self._set_up: set[int] = set()
        self._news: list[News] = []

    def start(self, layout: Layout, rank: int, incarnation: int, in_place: bool) -> None:
        seat = layout.seats[rank]
        life = self._lives[rank] = _Life(seat, layout.attempt, incarnation)
        self._stopper.enrol(rank, identity(layout.plan.run_id, seat))
        self._record(life, "started", host=seat.host, gpus=seat.gpus)
        try:
            launch = launch_for(
                layout, seat, self._shell, setup=rank not in self._set_up, init=not in_place
            )
            _furnish(launch)
        except OSError as error:
            child = self._child(life, Spawn(Kind.GATE, "", (), {}, ""))
            child.refuse(CANNOT_RUN, f"cannot prepare {seat.name}: {error}")
            self._ended(life, child)
        else:
            life.unstarted.extend(launch.spawns)

    def stop(self, rank: int) -> None:
        life = self._lives[rank]
        life.over = True
        life.unstarted.clear()
        self._stopper.doom(rank, time.monotonic())

    def tend(self) -> list[News]:
        """Does whatever is due, without blocking. Call it on SIGCHLD and after every order."""
        has_children = self._reap()
        if not self._news:  # otherwise the coordinator may be about to stop them
            self._advance()
        if self._stopper.busy and not self._news:
            self._sweep(has_children)
        news, self._news = self._news, []
        return news

    def patience(self) -> float | None:
        """How long `tend` can wait if nothing happens."""
        return _SWEEP_EVERY if self._stopper.busy else None

    def abandon(self) -> None:
        """Stops everything, for when the coordinator cannot go on."""
        for rank in self._lives:
            self.stop(rank)
        while self._lives:
            self.tend()
            time.sleep(_SWEEP_EVERY)

    def _advance(self) -> None:
        # Replicas here share a file system, where two `pip install`s at once would collide. And
        # a gang starts whole: no command begins until every setup has succeeded.
        lives = [life for life in self._lives.values() if not life.over]
        if any(life.unfinished(Kind.SETUP) for life in lives):
            return
        awaiting = next((life for life in lives if life.awaits_setup()), None)
        if awaiting:
            self._spawn_next(awaiting)
            return
        for life in lives:
            while life.unstarted and not life.unfinished(Kind.GATE):
                self._spawn_next(life)
            if not (life.running or life.over or life.unfinished(Kind.GATE)):
                life.running = True
                self._record(life, "running")
                self._news.append(Running(life.seat.rank, life.source.incarnation))

    def _spawn_next(self, life: _Life) -> None:
        child = self._child(life, life.unstarted.popleft())
        child.start()
        if child.pid is None:
            self._ended(life, child)
            return
        self._children[child.pid] = life, child
        self._stopper.track(life.seat.rank, child.pid)
        entry = process_table.entry(child.pid)
        birth = entry and entry.birth
        self._record(life, "spawned", process=child.spawn.name, pid=child.pid, birth=birth)

    def _child(self, life: _Life, spawn: Spawn) -> Child:
        source = life.source._replace(process=spawn.name)
        life.children.append(Child(spawn, source, self._output, self._secrets, self._selector))
        return life.children[-1]

    def _reap(self) -> bool:
        """Returns whether the agent has any child left."""
        dead = []
        has_children = True
        try:
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                dead.append(found)
        except ChildProcessError:
            has_children = False
        # Of those found dead together, one that was killed is the likelier cause of the others.
        for pid, status in sorted(dead, key=lambda found: not os.WIFSIGNALED(found[1])):
            if pid in self._children:
                life, child = self._children.pop(pid)
                child.reaped(status)
                self._ended(life, child)
        return has_children

    def _ended(self, life: _Life, child: Child) -> None:
        code, kind = child.exit_code or 0, child.spawn.kind
        if kind is Kind.SETUP and not code:
            self._set_up.add(life.seat.rank)
        if life.over or not (code or (kind is Kind.MAIN and not life.unfinished(Kind.MAIN))):
            return
        life.reported = True
        last_lines = child.last_lines() if code else []
        self._record(
            life, "exited", exit_code=code, process=child.spawn.name, last_lines=last_lines
        )
        self._news.append(Exited(life.seat.rank, life.source.incarnation, code))
        self.stop(life.seat.rank)

    def _sweep(self, has_children: bool) -> None:
        done = self._stopper.sweep(time.monotonic())
        # A process can slip through one reading of the table, but not past the kernel's count.
        if has_children and done.keys() == self._lives.keys() and not any(done.values()):
            return
        for rank, undying in done.items():
            life = self._lives[rank]
            if undying:
                text = f"{life.seat.name} left processes that SIGKILL did not end: {undying}"
                self._events.write("warning", text=text)
            elif life.unfinished(*Kind):
                continue
            self._clear(life)

    def _clear(self, life: _Life) -> None:
        for child in life.children:
            child.close()
        if not life.reported:
            codes = [child.exit_code for child in life.children if child.spawn.kind is Kind.MAIN]
            self._record(life, "stopped", exit_code=next(filter(None, codes), 0) if codes else None)
        del self._lives[life.seat.rank]
        self._stopper.forget(life.seat.rank)
        self._news.append(Cleared(life.seat.rank, life.source.incarnation))

    def _record(self, life: _Life, type: str, **fields: Any) -> None:
        who = life.source
        self._events.write(
            type,
            role=who.role,
            index=who.number,
            incarnation=who.incarnation,
            attempt=who.attempt,
            **fields,
        )


def _furnish(launch: Launch) -> None:
    for folder in launch.folders + [os.path.dirname(path) for path in launch.files]:
        os.makedirs(folder, exist_ok=True)
    for path, text in launch.files.items():
        with open(path, "wb") as file:
            file.write(os.fsencode(text))
    for path, source in launch.copies.items():
        if not os.path.lexists(path):  # a restart keeps what the job has made of it
            _copy(source, path)


def _copy(source: str, path: str) -> None:
    import shutil

    def own_parents(folder: str, names: list[str]) -> list[str]:
        """The source may contain the run's folder, and so its own copy."""
        real = os.path.realpath(folder)
        return [name for name in names if inside.startswith(os.path.join(real, name, ""))]

    inside = os.path.realpath(path)
    if os.path.isdir(source):
        shutil.copytree(source, path, ignore=own_parents, ignore_dangling_symlinks=True)
    else:
        shutil.copy2(source, path)
