"""Runs probes side by side, each against its own deadline: a faulty GPU can hang one for good."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_AT_ONCE = 64
_MOST_OUTPUT = 2**22


class Command(NamedTuple):
    argv: Sequence[str]
    script: str = ""  # its standard input, which must fit a pipe


class Answer(NamedTuple):
    code: int | None  # None if it never ended by itself
    out: str = ""
    err: str = ""
    trouble: str = ""  # why it did not


def ask(command: Command, seconds: float, environ: Mapping[str, str]) -> Answer:
    return ask_all([command], seconds, environ)[0]


def ask_all(
    commands: Sequence[Command], seconds: float, environ: Mapping[str, str]
) -> list[Answer]:
    waiting = list(enumerate(commands))[::-1]
    running: dict[int, _Probe] = {}
    answers: dict[int, Answer] = {}
    with selectors.DefaultSelector() as selector:
        try:
            while waiting or running:
                while waiting and len(running) < _AT_ONCE:
                    place, command = waiting.pop()
                    try:
                        running[place] = _Probe(command, seconds, environ, selector)
                    except OSError as error:
                        trouble = f"could not start {command.argv[0]}: {error.strerror}"
                        answers[place] = Answer(None, trouble=trouble)
                closing = any(not probe.open for probe in running.values())
                for key, _ in selector.select(0.001 if closing else 0.05):
                    key.data.read(key.fd)
                for place, probe in list(running.items()):
                    if answer := probe.answer():
                        answers[place] = answer
                        running.pop(place).end()
        finally:
            for probe in running.values():
                probe.end()
    return [answers[place] for place in range(len(commands))]


class _Probe:
    def __init__(
        self,
        command: Command,
        seconds: float,
        environ: Mapping[str, str],
        selector: selectors.BaseSelector,
    ) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command.argv, 0, None, pipe, pipe, pipe, env=environ, start_new_session=True
        )
        assert self._process.stdin
        with self._process.stdin as stdin, contextlib.suppress(BrokenPipeError):
            stdin.write(command.script.encode())
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._selector = selector
        self._pipes = [pipe for pipe in (self._process.stdout, self._process.stderr) if pipe]
        self._heard = {pipe.fileno(): bytearray() for pipe in self._pipes}
        self.open = set(self._heard)
        for descriptor in self.open:
            os.set_blocking(descriptor, False)
            selector.register(descriptor, selectors.EVENT_READ, self)

    def read(self, descriptor: int) -> None:
        with contextlib.suppress(BlockingIOError):
            while chunk := os.read(descriptor, 2**16):
                self._heard[descriptor] += chunk
                if len(self._heard[descriptor]) > _MOST_OUTPUT:
                    return
            self._selector.unregister(descriptor)
            self.open.remove(descriptor)

    def answer(self) -> Answer | None:
        # Its exit counts, not its pipes' end: ssh's ControlPersist can keep those open.
        code, trouble = self._process.poll(), ""
        for descriptor in tuple(self.open):
            self.read(descriptor)
        if any(len(heard) > _MOST_OUTPUT for heard in self._heard.values()):
            code, trouble = None, f"answered with more than {_MOST_OUTPUT >> 20} MiB"
        elif code is None:
            if time.monotonic() < self._deadline:
                return None
            trouble = f"timed out after {self._seconds:g} s"
        out, err = (heard.decode(errors="replace") for heard in self._heard.values())
        return Answer(code, out, err, trouble)

    def end(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):  # stuck inside the driver
                self._process.wait(1)
        for descriptor in self.open:
            self._selector.unregister(descriptor)
        for pipe in self._pipes:
            pipe.close()
