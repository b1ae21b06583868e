"""The agent's line to the first process of one replica's container."""

from __future__ import annotations

import contextlib
import os
import select
import subprocess
import time
from typing import Sequence

from .engine import complaint
from .scripts import ANSWER

_PATIENCE = 2.0  # seconds; an answer takes a millisecond, unless the container is frozen
_KEPT = 8192


class Holder:
    def __init__(self, argv: Sequence[str]) -> None:
        self.shell: str | None = None  # the image's best, known once the container runs
        self.gone = False
        self._owed = 1  # answers, the first being its greeting
        self._answer = ""
        self._unread = self._said = b""
        self._client = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        self._client.returncode = 0  # the supervisor reaps it, and its pid may be used again
        assert self._client.stdin
        assert self._client.stdout
        self._orders, self._answers = self._client.stdin, self._client.stdout

    @property
    def starting(self) -> bool:
        self.poll()
        return self.shell is None and not self.gone

    @property
    def runs(self) -> bool:
        return not self.starting and not self.gone

    @property
    def complaint(self) -> str:
        return complaint(self._said)

    def poll(self) -> None:
        self._listen(0)

    def ask(self, order: int) -> int | None:
        """None if it is gone or does not answer. One that owes an answer is asked no more."""
        if not self.runs or self._owed or self._orders.closed:
            return None
        with contextlib.suppress(BrokenPipeError):
            self._orders.write(b"%d\n" % order)
        self._owed = 1
        deadline = time.monotonic() + _PATIENCE
        while self._owed and not self.gone and time.monotonic() < deadline:
            self._listen(deadline - time.monotonic())
        return int(self._answer) if not self._owed and self._answer.isdigit() else None

    def dismiss(self) -> None:
        """Which ends the container and all in it, and has the engine remove it."""
        self._orders.close()

    def wait(self, deadline: float) -> None:
        while not self.gone and time.monotonic() < deadline:
            self._listen(deadline - time.monotonic())

    def _listen(self, seconds: float) -> None:
        if self.gone:
            return
        watcher = select.poll()
        watcher.register(self._answers, select.POLLIN)
        if not watcher.poll(max(seconds, 0) * 1000):
            return
        data = os.read(self._answers.fileno(), _KEPT)
        if not data:
            self.gone = True
            self._said += self._unread
            self._orders.close()
            self._answers.close()
            return
        *lines, self._unread = (self._unread[-_KEPT:] + data).split(b"\n")
        for line in lines:
            _, is_answer, answer = line.decode(errors="replace").rpartition(ANSWER)
            if is_answer:
                self._answer, self._owed = answer.strip(), 0
                self.shell = self.shell or self._answer
            else:
                self._said = self._said[-_KEPT:] + line + b"\n"
