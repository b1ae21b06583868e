"""Ends a run that has no agent to do so, and whatever its last agent left running."""

from __future__ import annotations

import fcntl
import os
import time

from gangly._gang import process_table
from gangly._gang.journal import events as journal
from gangly._gang.process_table import Entry
from gangly._gang.run_folder import remove_scratch

_PATIENCE = 10  # seconds


def settle(folder: str, run_id: str, ending: journal.Record) -> journal.Record | None:
    """Returns the last event if it could not be written."""
    unwritten = {"type": "ended", "time": time.time(), **ending}
    try:
        descriptor = os.open(os.path.join(folder, journal.FILE), os.O_RDWR | os.O_CREAT, 0o600)
    except OSError:
        return unwritten
    with open(descriptor, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # several commands may notice at once
        writer, events = journal.resume(folder)
        try:
            if any(event["type"] == "ended" for event in events):
                return None
            for text in _clear_up(run_id, events):
                writer.write("warning", text=text)
            writer.write("ended", **ending)
            return None if writer.retry() else unwritten
        finally:
            writer.close()


def _clear_up(run_id: str, events: list[journal.Record]) -> list[str]:
    scratches = [event["scratch"] for event in events if event["type"] == "began"]
    if not scratches:
        return []
    _kill_leftovers(run_id, events)
    problems = _remove_containers(run_id, events)
    remove_scratch(scratches[-1])
    return problems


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
            process_table.kill(process)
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
