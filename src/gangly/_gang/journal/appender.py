"""Appends whole records or nothing."""

from __future__ import annotations

import contextlib
import errno
import os


class Appender:
    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.size = os.fstat(self._descriptor).st_size

    def append(self, record: bytes) -> bool:
        """False if the disk would not take it. That must never end the training."""
        with contextlib.suppress(OSError):
            if os.write(self._descriptor, record) == len(record):
                self.size += len(record)
                return True
        with contextlib.suppress(OSError):
            os.ftruncate(self._descriptor, self.size)
        return False

    def flush(self) -> bool:
        try:
            os.fsync(self._descriptor)
        except OSError as error:
            return error.errno in (errno.EINVAL, errno.ENOTSUP)  # where there is no such thing
        return True

    def close(self) -> None:
        os.close(self._descriptor)
