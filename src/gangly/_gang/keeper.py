"""Keeps what a job produces: its synced folder while it runs, and its outputs when it ends."""

from __future__ import annotations

import os
import threading
from itertools import takewhile
from typing import Callable, Iterator

from . import mirror
from .layout import Layout, Seat, lookup_for
from .placeholders import fill


class Keeper:
    def __init__(
        self,
        layout: Layout,
        outputs: str,
        outside: Callable[[Seat, str], str],
        only: int | None = None,  # the rank that is on this host, if the others are not
    ) -> None:
        self._seats = layout.seats if only is None else (layout.seats[only],)
        self._outside = outside
        self._layout = layout
        self._outputs = outputs
        self._done = threading.Event()
        self._thread: threading.Thread | None = None
        if layout.plan.sync:  # on a thread, so that a slow disk never holds up the gang
            every = min(layout.plan.sync.every, threading.TIMEOUT_MAX)
            self._thread = threading.Thread(target=self._keep_syncing, args=(every,), daemon=True)
            self._thread.start()

    def finish(self) -> list[str]:
        """Copies everything one last time, and says what could not be kept."""
        self._done.set()
        if self._thread:
            self._thread.join()
        problems = self._copy(self._synced())
        for pattern in self._layout.plan.outputs:
            found = {pair for seat in self._layout.seats for pair in self._matches(pattern, seat)}
            problems += self._copy(found) if found else [f"the job wrote no output {pattern}"]
        return problems

    def _keep_syncing(self, every: float) -> None:
        while not self._done.wait(every):
            self._copy(self._synced())  # what fails now is tried again, and reported at the end

    def follow(self, layout: Layout) -> None:
        self._layout = layout

    def matches(self, *patterns: str) -> set[tuple[str, str]]:
        """Each file or folder, and where it is to be kept."""
        found = [one for p in patterns for seat in self._seats for one in self._matches(p, seat)]
        return set(found)

    def _synced(self) -> set[tuple[str, str]]:
        sync = self._layout.plan.sync
        if sync is None:
            return set()
        pairs = set()
        for seat in self._seats:
            lookup = lookup_for(self._layout, seat)
            source = os.path.join(fill(seat.role.workdir, lookup), fill(sync.path, lookup))
            source = self._outside(seat, source)
            if os.path.exists(source):
                pairs.add((source, _apart(fill(sync.to, lookup), source, seat)))
        return pairs

    def _matches(self, pattern: str, seat: Seat) -> Iterator[tuple[str, str]]:
        import glob

        lookup = lookup_for(self._layout, seat)
        workdir = fill(seat.role.workdir, lookup)

        def literally(name: str) -> str | None:
            value = lookup(name)
            return value and glob.escape(value)

        inside = os.path.join(workdir, fill(pattern, lookup))
        exact = self._outside(seat, inside)
        wanted = os.path.join(glob.escape(workdir), fill(pattern, literally))
        wanted = _moved(wanted, inside, exact)
        workdir = self._outside(seat, workdir)
        paths = [exact] if os.path.lexists(exact) else glob.glob(wanted, recursive=True)
        # Outside the working folder, names count from the last folder that the pattern spells out.
        anchor = os.path.dirname(os.path.normpath(exact))
        while not all(_is_inside(path, anchor) for path in paths):
            anchor = os.path.dirname(anchor)
        for path in paths:
            name = os.path.relpath(path, workdir if _is_inside(path, workdir) else anchor)
            yield path, os.path.normpath(os.path.join(_apart(self._outputs, path, seat), name))

    def _copy(self, pairs: set[tuple[str, str]]) -> list[str]:
        problems = []
        state = os.path.dirname(os.path.dirname(self._outputs))  # `outputs: [.]` may contain it
        for source, destination in sorted(pairs):
            try:
                for one, other in mirror.pairs(source, destination, skip=state):
                    try:
                        mirror.copy(one, other)
                    except OSError as error:
                        problems.append(f"could not keep {one}: {error.strerror}")
            except OSError as error:
                problems.append(f"could not keep all of {source}: {error}")
        return problems


def _moved(pattern: str, inside: str, outside: str) -> str:
    """`pattern` for the host, given that it has the path `inside` at `outside`."""
    import glob

    if inside == outside:
        return pattern
    there, here = (os.path.normpath(path).split(os.sep)[::-1] for path in (inside, outside))
    alike = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(there, here))))
    rest = os.path.normpath(pattern).split(os.sep)[len(there) - alike :]
    return os.sep.join([*map(glob.escape, here[alike:][::-1]), *rest])


def _is_inside(path: str, folder: str) -> bool:
    return os.path.relpath(path, folder).split(os.sep)[0] != os.pardir


def _apart(destination: str, source: str, seat: Seat) -> str:
    """Files from the replicas' own folders may have equal names, so each gets a folder."""
    return os.path.join(destination, seat.name) if _is_inside(source, seat.root) else destination
