"""A job's code as something to send: compressed if it is small, and known by its content."""

from __future__ import annotations

import contextlib
import gzip
import hashlib
import io
import os
import tarfile
from typing import Any

from gangly._model.submission import Code
from gangly._storage.snapshots import add_all


class _TooLargeError(Exception):
    pass


class _Bounded(io.BytesIO):
    def __init__(self, most: int) -> None:
        super().__init__()
        self._most, self.overflowed = most, False

    def write(self, data: Any) -> int:
        if self.overflowed:  # what is open on it is being closed
            return len(data)
        if self.tell() + len(data) > self._most:
            self.overflowed = True
            raise _TooLargeError
        return super().write(data)


def packed(code: Code, store: str, most: int) -> bytes | None:
    """A compressed tar archive, or None as soon as that passes `most` bytes."""
    buffer = _Bounded(most)
    with contextlib.suppress(_TooLargeError), gzip.GzipFile("", "wb", 6, buffer, 0) as zipped:
        if code.archive:
            with open(os.path.join(store, code.archive), "rb") as file:
                while block := file.read(1 << 20):
                    zipped.write(block)
        else:
            with tarfile.open(fileobj=zipped, mode="w") as archive:
                add_all(archive, code)
    return None if buffer.overflowed else buffer.getvalue()


def size_of(code: Code, store: str) -> int:
    if code.archive:
        return os.path.getsize(os.path.join(store, code.archive))
    paths = (os.path.join(code.folder, name) for name in code.paths)
    return sum(os.lstat(path).st_size for path in paths if os.path.isfile(path))


def content_digest(archive: str) -> str:
    """The same for another checkout of the same files, whatever their times and owners."""
    digest = hashlib.sha256()
    with tarfile.open(archive) as opened:
        for member in sorted(opened, key=lambda each: each.name):
            digest.update(ascii((member.name, member.size, member.linkname)).encode())
            file = opened.extractfile(member) if member.isfile() else None
            while file and (block := file.read(1 << 20)):
                digest.update(block)
    return digest.hexdigest()
