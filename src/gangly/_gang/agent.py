"""The agent of a run on one host: a coordinator and a supervisor in one event loop.

It works in the run's folder, which holds the journal, `outputs/` and each replica's own folder,
and takes requests, one per line, from a pipe that it keeps open for as long as it lives.
"""

from __future__ import annotations

import contextlib
import os
import resource
import selectors
import signal
import time
from typing import Any

from . import process_table
from .coordinator import Coordinator
from .ground import UnpreparedError, ground_for
from .journal.events import EventWriter
from .journal.output import OutputWriter
from .keeper import Keeper
from .lifecycle.state import Cancel, News, Reason, Tick
from .plan import GangPlan
from .run_folder import CANCEL, OUTPUTS, REPLICAS, make_scratch, remove_scratch
from .supervisor import Supervisor

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_LONGEST_SLEEP = 86_400.0
_FULL_DISK_PATIENCE = 3600  # seconds for which a verdict waits for room


def run(plan: GangPlan, folder: str, control: int) -> None:
    """Runs the gang to its verdict. It takes over the process's signals and children."""
    events, output = EventWriter(folder), OutputWriter(folder)
    selector = selectors.DefaultSelector()
    inbox = _Inbox(selector, control)
    adopts_orphans = process_table.adopt_orphans("gangly-agent")
    ground = ground_for(plan, events, output, adopts_orphans)
    supervisor = Supervisor(plan, events, output, selector, ground)
    scratch = None
    try:
        _allow_descriptors(plan)
        scratch = make_scratch()
        events.write("began", pid=os.getpid(), host=os.uname().nodename, scratch=scratch)
        plan = ground.prepare(scratch, inbox.pause)
        roots = os.path.join(folder, REPLICAS)
        coordinator = Coordinator(plan, roots, scratch, supervisor, events, output)
        keeper = Keeper(coordinator.layout, os.path.join(folder, OUTPUTS), ground.outside)
        _loop(coordinator, supervisor, inbox)
        coordinator.release()
        problems = ground.close() + keeper.finish()
        ending = coordinator.ending()
    except UnpreparedError as error:
        problems, ending = ground.close(), error.ending
    except Exception as error:
        import traceback

        traceback.print_exc()
        supervisor.abandon()
        problems, ending = ground.close(), _broken(error)
    if output.lost:
        problems.append(f"{output.lost} bytes of output were lost because the disk was full")
    for text in problems:
        events.write("warning", text=text)
    remove_scratch(scratch)
    events.write("ended", **ending)
    for _ in range(_FULL_DISK_PATIENCE):
        if events.retry():
            break
        time.sleep(1)
    events.close()


def _loop(coordinator: Coordinator, supervisor: Supervisor, inbox: _Inbox) -> None:
    news: list[News] = []
    while True:
        while news := news + supervisor.tend():
            for item in news:
                coordinator.hear(item)
            news = inbox.wait(until=0) if not coordinator.state.finished else []
        if coordinator.state.finished:
            return
        patience = supervisor.patience()
        moments = (coordinator.deadline(), patience and time.monotonic() + patience)
        news = [Tick(), *inbox.wait(min((m for m in moments if m is not None), default=None))]


class _Inbox:
    """Waits for a signal, a request or a moment, and passes on the job's output meanwhile."""

    def __init__(self, selector: selectors.BaseSelector, control: int) -> None:
        self._selector = selector
        self._control = control
        self._signals, wake = os.pipe()
        for descriptor in (self._signals, wake, control):
            os.set_blocking(descriptor, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_ENDING_SIGNALS):
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        selector.register(self._signals, selectors.EVENT_READ)
        selector.register(control, selectors.EVENT_READ)

    def pause(self, seconds: float) -> bool:
        """Returns whether the run was cancelled meanwhile."""
        return any(isinstance(news, Cancel) for news in self.wait(time.monotonic() + seconds))

    def wait(self, until: float | None) -> list[News]:
        while True:
            left = _LONGEST_SLEEP if until is None else max(until - time.monotonic(), 0)
            ready = [key for key, _ in self._selector.select(min(left, _LONGEST_SLEEP))]
            for key in ready:
                if key.data:
                    key.data()
            if not left or any(key.data is None for key in ready):
                signalled = any(number in _ENDING_SIGNALS for number in _take(self._signals))
                asked = CANCEL in _take(self._control)
                return [Cancel()] if signalled or asked else []


def _take(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 65536)
    except BlockingIOError:
        return b""


def _allow_descriptors(plan: GangPlan) -> None:
    """Only if it must: the job's processes inherit the limit."""
    processes = sum(role.replicas * (role.processes or role.gpus or 1) for role in plan.roles)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 64 + (8 if plan.engine else 4) * processes
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard)
            )


def _broken(error: Exception) -> dict[str, Any]:
    summary = f"gangly's agent could not go on: {type(error).__name__}: {error}"
    return {"reason": Reason.AGENT_ERROR, "exit_code": 1, "summary": summary}
