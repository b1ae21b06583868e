"""Gives a job its target's defaults."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gangly._formats.own.document import from_document, to_document
from gangly._formats.own.fields import JOB, MOUNT
from gangly._formats.own.shapes import ListOf
from gangly._formats.reading import Reading
from gangly._formats.text.cursor import Cursor
from gangly._formats.text.nodes import from_data
from gangly._formats.text.report import Report
from gangly._model.job import Job


def with_defaults(job: Job, defaults: Mapping[str, Any]) -> Reading:
    """Lists and mappings add up; otherwise what the job says wins, even a `restarts: 0`."""
    document = to_document(job)
    for key, default in defaults.items():
        if key == "mounts":
            taken = {mount.path for mount in job.mounts}
            default = [mount for mount in default if _path_of(mount) not in taken]
        if isinstance(JOB.fields[key].shape, ListOf):
            own = document.get(key, [])
            document[key] = own + [item for item in default if item not in own]
        elif key in document:
            document[key] = _merged(document[key], default)
        elif isinstance(default, Mapping) or key not in job.origin.lines:
            document[key] = default
    return from_document(document, job.origin)


def _path_of(mount: Any) -> str | None:
    parsed = MOUNT.read(Cursor(from_data(mount), Report()))
    return parsed.path if parsed else None


def _merged(own: Any, default: Any) -> Any:
    if not (isinstance(own, Mapping) and isinstance(default, Mapping)):
        return own
    return {**default, **{key: _merged(value, default.get(key)) for key, value in own.items()}}
