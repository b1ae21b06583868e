"""The named pipe through which an agent is asked to stop, and by which we know that it lives.

The kernel closes the pipe with its process, so no pid is ever trusted and none is signalled.
"""

from __future__ import annotations

import contextlib
import errno
import os
import select
import time
from collections.abc import Iterator

from gangly._gang.run_folder import CANCEL, CONTROL


def create(folder: str) -> int:
    """The end that the agent inherits."""
    path = os.path.join(folder, CONTROL)
    os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR)


def agent_lives(folder: str) -> bool:
    with _connected(folder) as pipe:
        return pipe is not None


def ask_to_cancel(folder: str) -> None:
    with _connected(folder) as pipe, contextlib.suppress(BlockingIOError, BrokenPipeError):
        if pipe is not None:
            os.write(pipe, CANCEL)


def wait_for_exit(folder: str, seconds: float) -> bool:
    """Whether the agent is gone, or not yet there."""
    with _connected(folder) as pipe:
        if pipe is None:
            time.sleep(min(seconds, 0.005))  # a caller that keeps asking must not spin
            return True
        watcher = select.poll()
        watcher.register(pipe, 0)  # losing the reader is always reported
        return bool(watcher.poll(seconds * 1000))


@contextlib.contextmanager
def _connected(folder: str) -> Iterator[int | None]:
    try:
        pipe = os.open(os.path.join(folder, CONTROL), os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno not in (errno.ENXIO, errno.ENOENT):
            raise
        pipe = None
    try:
        yield pipe
    finally:
        if pipe is not None:
            os.close(pipe)
