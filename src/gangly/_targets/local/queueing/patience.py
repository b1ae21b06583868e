"""What is remembered between passes, so that no stuck run holds up the others."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterable, Mapping

from gangly._targets.local.queueing import files
from gangly._targets.local.queueing.house import House

TURN = 10.0  # seconds in which another user's runner must start a run whose turn it is
SNUB = 300.0  # for which its waiting runs are disregarded if it does not
RETRY = 10.0  # between tries of an agent that could not begin

_FILE = "snubbed.json"  # so that it outlasts the runner, and every pass agrees


class Patience:
    def __init__(self) -> None:
        self._offered: dict[tuple[str, str], float] = {}  # book and run, to since when
        self._tried: dict[str, tuple[float, int]] = {}  # run, to when and its journal's size

    def note_offers(self, offered: Mapping[str, frozenset[str]], now: float) -> None:
        turns = [(book, run) for book, runs in offered.items() for run in runs]
        self._offered = {turn: self._offered.get(turn, now) for turn in turns}

    def overdue(self, now: float) -> set[str]:
        """The books of runners that are stopped, stuck or forged."""
        return {book for (book, _), since in self._offered.items() if now - since >= TURN}

    def note_try(self, run_id: str, journal_size: int, now: float) -> None:
        self._tried[run_id] = now, journal_size

    def tried(self, now: float) -> dict[str, int]:
        """The runs that were started lately, with the size that their journals had before."""
        self._tried = {run: then for run, then in self._tried.items() if now - then[0] < RETRY}
        return {run: size for run, (_, size) in self._tried.items()}


def snub(house: House, books: Iterable[str]) -> None:
    since = {**snubbed(house), **dict.fromkeys(books, time.time())}
    with contextlib.suppress(OSError):
        files.replace(os.path.join(house.folder, _FILE), json.dumps(since).encode())


def snubbed(house: House) -> dict[str, float]:
    """The books whose waiting runs are disregarded, and since when."""
    try:
        with open(os.path.join(house.folder, _FILE), "rb") as file:
            return {b: at for b, at in json.load(file).items() if 0 <= time.time() - at < SNUB}
    except (OSError, ValueError):
        return {}
