"""What a runner remembers between passes, so that no stuck run holds up the others. Pure."""

from __future__ import annotations

from collections.abc import Mapping

TURN = 10.0  # seconds in which another user's runner must start a run whose turn it is
SNUB = 300.0  # for which its waiting runs are disregarded if it does not
RETRY = 10.0  # between tries of an agent that could not begin


class Patience:
    def __init__(self) -> None:
        self._offered: dict[tuple[str, str], float] = {}  # book and run, to since when
        self._snubbed: dict[str, float] = {}
        self._tried: dict[str, tuple[float, int]] = {}  # run, to when and its journal's size

    def note_offers(self, offered: Mapping[str, frozenset[str]], now: float) -> None:
        turns = [(book, run) for book, runs in offered.items() for run in runs]
        self._offered = {turn: self._offered.get(turn, now) for turn in turns}

    def disregarded(self, now: float) -> frozenset[str]:
        """The books of runners that are stopped, stuck or forged."""
        for (book, _), since in self._offered.items():
            if now - since >= TURN:
                self._snubbed[book] = now
        self._snubbed = {book: at for book, at in self._snubbed.items() if now - at < SNUB}
        return frozenset(self._snubbed)

    def note_try(self, run_id: str, journal_size: int, now: float) -> None:
        self._tried[run_id] = now, journal_size

    def tried(self, now: float) -> dict[str, int]:
        """The runs that were started lately, with the size that their journals had before."""
        self._tried = {run: then for run, then in self._tried.items() if now - then[0] < RETRY}
        return {run: size for run, (_, size) in self._tried.items()}
