"""One process of a replica, and the pipe through which it prints."""

from __future__ import annotations

import os
import selectors
import subprocess
from typing import Sequence

from .journal.output import MAX_CHUNK, OutputWriter, Source
from .launch import Spawn
from .masking import Masker

CANNOT_RUN, NOT_FOUND = 126, 127  # as a shell would exit

_TAIL_BYTES, _TAIL_LINES, _TAIL_WIDTH = 8192, 20, 500
_PIPE_CHUNKS = 17  # a pipe holds no more, so a writer that goes on cannot keep `drain` busy


class Child:
    def __init__(
        self,
        spawn: Spawn,
        source: Source,
        output: OutputWriter,
        secrets: Sequence[bytes],
        selector: selectors.BaseSelector,
    ) -> None:
        self.spawn = spawn
        self.pid: int | None = None
        self.exit_code: int | None = None
        self._source = source
        self._output = output
        self._masker = Masker(secrets)
        self._selector = selector
        self._tail = b""
        self._pipe: int | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, inherited: Sequence[int] = ()) -> None:
        """If that fails, it has an exit code at once and its output says why."""
        self._pipe, writing_end = os.pipe()
        os.set_blocking(self._pipe, False)
        self._selector.register(self._pipe, selectors.EVENT_READ, self._read)
        try:
            # One pipe for both streams keeps their lines in the order in which they were written.
            self._process = subprocess.Popen(
                self.spawn.argv,
                cwd=self.spawn.workdir,
                env=self.spawn.env,
                stdin=subprocess.DEVNULL,
                stdout=writing_end,
                stderr=writing_end,
                pass_fds=inherited,
                start_new_session=True,
            )
            self.pid = self._process.pid
        except OSError as error:
            self.refuse(*_explain(self.spawn, error))
        finally:
            os.close(writing_end)

    def refuse(self, exit_code: int, reason: str) -> None:
        self.exit_code = exit_code
        self._record(self._masker.feed(os.fsencode(f"gangly: {reason}\n")))

    def reaped(self, status: int) -> None:
        killed = os.WIFSIGNALED(status)
        self.exit_code = 128 + os.WTERMSIG(status) if killed else os.WEXITSTATUS(status)
        if self._process:
            self._process.returncode = self.exit_code  # or it would wait for that pid again
        self._drain()

    def last_lines(self) -> list[str]:
        lines = self._tail.decode(errors="replace").replace("\r\n", "\n").rstrip().split("\n")
        shown = [line.rstrip("\r").rpartition("\r")[2] for line in lines[-_TAIL_LINES:]]
        cut = [line if len(line) <= _TAIL_WIDTH else f"…{line[-_TAIL_WIDTH:]}" for line in shown]
        return cut if any(cut) else []

    def close(self) -> None:
        self._drain()
        self._close_pipe()

    def _drain(self) -> None:
        for _ in range(_PIPE_CHUNKS):
            if not self._read():
                return

    def _read(self) -> bool:
        if self._pipe is None:
            return False
        try:
            data = os.read(self._pipe, MAX_CHUNK)
        except BlockingIOError:
            return False
        if data:
            self._record(self._masker.feed(data))
        else:
            self._close_pipe()
        return bool(data)

    def _close_pipe(self) -> None:
        if self._pipe is not None:
            self._record(self._masker.rest())
            self._selector.unregister(self._pipe)
            os.close(self._pipe)
            self._pipe = None

    def _record(self, data: bytes) -> None:
        if data:
            self._output.write(self._source, data)
            self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]


def _explain(spawn: Spawn, error: OSError) -> tuple[int, str]:
    if error.filename == spawn.workdir:
        return CANNOT_RUN, f"cannot enter the working folder {spawn.workdir}: {error.strerror}"
    if isinstance(error, FileNotFoundError):
        hint = "; for a shell's syntax, run it with `sh -c`" if " " in spawn.argv[0] else ""
        return NOT_FOUND, f"{spawn.argv[0]}: command not found{hint}"
    return CANNOT_RUN, f"cannot run {spawn.argv[0]}: {error.strerror}"
