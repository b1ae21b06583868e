"""Our own format to a `Job` and back, without loss."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gangly._formats.own.fields import JOB
from gangly._formats.reading import Context, Reading, Source, conclude
from gangly._formats.text.cursor import Cursor
from gangly._formats.text.nodes import from_data
from gangly._formats.text.report import Report, UnreadableError
from gangly._model.finding import Level
from gangly._model.job import Job, Origin

_NOWHERE = Origin()


def read(source: Source) -> Job:
    job: Job = JOB.read(source.document)
    return job._replace(name=job.name or source.default_name)


def to_document(job: Job) -> dict[str, Any]:
    """Plain JSON data without the defaults. The order of `roles` is part of its meaning."""
    document: dict[str, Any] = JOB.write(job)
    return document


def from_document(document: Mapping[str, Any], origin: Origin = _NOWHERE) -> Reading:
    report = Report(origin.file, origin.findings)
    try:
        cursor = Cursor(from_data(document), report)
    except UnreadableError as error:
        report.add(Level.ERROR, error.code, error.message, error.remedy, None)
        return Reading(None, origin.dialect, tuple(report.findings))
    job = read(Source(cursor, Context(origin.file, origin.folder)))
    return conclude(job, origin._replace(findings=tuple(report.findings)))
