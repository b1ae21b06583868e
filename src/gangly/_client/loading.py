"""Gets jobs out of files, standard input or plain data, with the user's changes applied."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gangly import _formats
from gangly._model.errors import JobError
from gangly._model.finding import Finding, Level
from gangly._model.job import Job, Origin

if TYPE_CHECKING:
    from gangly._client.client import Client
    from gangly._model.run import Run

Source = str | os.PathLike[str] | Mapping[str, Any]
Changes = Mapping[str, Any] | Sequence[tuple[str, Any]]

_STANDARD_INPUT = "-"


class Unsaved(NamedTuple):
    """Text to be read as if it were a file in the current folder."""

    name: str
    text: str

    def __fspath__(self) -> str:
        return self.name


def load_jobs(source: Source, changes: Changes = ()) -> list[Job]:
    readings = (
        [_formats.from_document(source)] if isinstance(source, Mapping) else read_file(source)
    )
    pairs = list(changes.items() if isinstance(changes, Mapping) else changes)
    if pairs:
        readings = [
            _formats.override(reading.job, pairs) if reading.job else reading
            for reading in readings
        ]
    findings = [finding for reading in readings for finding in reading.findings]
    jobs = [reading.job for reading in readings if reading.job]
    if not jobs or any(finding.level is Level.ERROR for finding in findings):
        raise JobError(findings)
    return jobs


def read_file(path: str | os.PathLike[str]) -> list[_formats.Reading]:
    name = os.fspath(path)
    piped = name == _STANDARD_INPUT
    try:
        data = _content(path)
    except OSError as error:
        remedy = "Name a job file. To run a command instead, put it after `--`."
        finding = Finding(Level.ERROR, "unreadable", str(error.strerror).lower(), remedy, name)
        return [_formats.Reading(None, None, (finding,))]
    # Standard input and the shell's `<(…)` have no folder of their own.
    is_saved = not piped and not isinstance(path, Unsaved) and os.path.isfile(name)
    folder = os.path.dirname(os.path.abspath(name)) if is_saved else None

    def read_beside(other: str) -> bytes | None:
        for candidate in (os.path.join(folder or "", other), other):
            try:
                return _bytes_of(candidate)
            except OSError:
                continue
        return None

    file = "<stdin>" if piped else name
    context = _formats.Context(file, folder or os.getcwd(), os.environ, read_beside)
    return _formats.read(data, context)


def submitted_job(client: Client, run: Run) -> Job:
    submission = client._history.submission(run.id)
    reading = _formats.from_document(submission.job, Origin(**submission.origin))
    if reading.job is None:
        raise JobError(reading.findings)
    return reading.job


def _content(path: str | os.PathLike[str]) -> bytes:
    if isinstance(path, Unsaved):
        return os.fsencode(path.text)
    if os.fspath(path) == _STANDARD_INPUT:
        return sys.stdin.buffer.read(_formats.MAX_FILE_BYTES + 1)
    return _bytes_of(os.fspath(path))


def _bytes_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(_formats.MAX_FILE_BYTES + 1)  # one more, so that too large shows
