"""Troubles that jobs of several kinds run into, told in the same words for all."""

from __future__ import annotations

import re

from gangly._formats.kubernetes.manifest import Metadata
from gangly._formats.text.cursor import Cursor
from gangly._formats.text.report import quoted
from gangly._model.finding import Level

_LONGEST_NAME = 63


def check_length(place: Cursor, name: str, level: Level) -> bool:
    """Whether a name that the controller derives is short enough."""
    excess = len(name) - _LONGEST_NAME
    if excess > 0:
        message = f"the name {quoted(name)} will be longer than {_LONGEST_NAME} characters"
        remedy = f"Shorten the job's name by {excess}."
        place.report.add(level, "name-too-long", message, remedy, place.line)
    return excess <= 0


def check_service_name(metadata: Metadata) -> None:
    """A Service's name is stricter than an object's."""
    if re.search(r"^[0-9]|\.", metadata.served_name):
        cause = f"Services are named after {quoted(metadata.name)}, so a cluster rejects it"
        metadata.place.reject(cause, "Start it with a letter, and use no dots.", "bad-name")


def warn_of_crash_loop(place: Cursor, who: str, remedy: str, despite: str = "") -> None:
    message = f"if {who} keeps crashing, a cluster restarts it for ever"
    place.warn(
        "unbounded-crash-loop", f"{message}, despite {despite}" if despite else message, remedy
    )


def warn_of_unformed_gang(place: Cursor, wanted: int, cause: str, remedy: str) -> None:
    message = f"on a cluster this gang never forms: it needs {wanted} pods, and {cause}"
    place.warn("gang-never-forms", message, remedy)


def warn_of_difference(place: Cursor, instead: str, remedy: str = "") -> None:
    """For a field that is right, but that gangly's own rules can only come near."""
    place.warn(
        "cluster-only", f"{place.path} applies only on a cluster; elsewhere {instead}", remedy
    )
