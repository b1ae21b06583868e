"""Ends a run whose agent died without a verdict, and whatever that agent left running."""

from __future__ import annotations

import fcntl
import os
import signal
import time

from gangly._gang import process_table
from gangly._gang.journal import events as journal
from gangly._gang.lifecycle.state import Reason
from gangly._gang.process_table import Entry
from gangly._gang.run_folder import AGENT_LOG, remove_scratch

_PATIENCE = 10  # seconds


def settle(folder: str, run_id: str) -> None:
    with open(os.path.join(folder, journal.FILE), "ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # several commands may notice at once
        events, end = journal.read_events(folder)
        if any(event["type"] == "ended" for event in events):
            return
        _kill_leftovers(run_id, events)
        problems = _remove_containers(run_id, events)
        for event in events:
            if event["type"] == "began":
                remove_scratch(event["scratch"])
        file.truncate(end)  # a record that was cut short
        writer = journal.EventWriter(folder, seq=len(events))
        for text in problems:
            writer.write("warning", text=text)
        writer.write(
            "ended", **ending(f"its own messages are in {os.path.join(folder, AGENT_LOG)}")
        )
        writer.close()


def ending(detail: str) -> journal.Record:
    summary = f"its agent was killed, or the machine restarted; {detail}"
    return {"reason": Reason.AGENT_LOST.value, "exit_code": 1, "summary": summary}


def _remove_containers(run_id: str, events: list[journal.Record]) -> list[str]:
    """They stop by themselves when their agent dies, but the run's network stays."""
    used = next((event for event in events if event["type"] == "engine"), None)
    if used is None:
        return []
    from gangly._gang.containers.engine import Engine

    return Engine(used["program"], used["settings"]).clear(run_id)


def _kill_leftovers(run_id: str, events: list[journal.Record]) -> None:
    spawned = {(event["pid"], event["birth"]) for event in events if event["type"] == "spawned"}
    deadline = time.monotonic() + _PATIENCE
    while (leftovers := _leftovers(run_id, spawned)) and time.monotonic() < deadline:
        for process in leftovers:
            process_table.send(process.pid, signal.SIGKILL)
        time.sleep(0.01)


def _leftovers(run_id: str, spawned: set[tuple[int, str]]) -> list[Entry]:
    table = process_table.entries()
    roots = (
        process
        for process in table
        if (process.pid, process.birth) in spawned
        or process_table.variables(process.pid).get("GANGLY_RUN_ID") == run_id
    )
    return [p for p in process_table.with_descendants(roots, table) if p.pid != os.getpid()]
