"""Results go to standard output, all else to standard error, and users' text stays text."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterable
from typing import IO, Any

import click

from gangly._model.finding import Finding, Level

REFUSED, TIMED_OUT, INTERRUPTED = 125, 75, 130

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
on_option = click.option(
    "--on", metavar="TARGET", help="Look there, for a job that is not in the history."
)

_COLOURS = r"\x1b\[[0-9;]*m"
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """With nothing in it that a terminal would obey."""
    if text.isprintable():
        return text
    return re.sub(_CONTROLS, lambda found: ascii(found[0])[1:-1], re.sub(_COLOURS, "", text))


def wants_colour(stream: IO[Any]) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def say(text: str, *, prefix: bool = True, colour: str | None = None) -> None:
    line = printable(f"gangly: {text}" if prefix else text)
    if colour and wants_colour(sys.stderr):
        line = click.style(line, fg=colour)
    with contextlib.suppress(OSError):  # nobody is listening, which must not end a run
        print(line, file=sys.stderr, flush=True)


def show(text: str) -> None:
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def show_json(data: Any) -> None:
    show(json.dumps(data, indent=2))


def say_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        say(str(finding), prefix=False, colour=None if finding.level is Level.NOTE else "yellow")
