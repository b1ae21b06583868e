"""Collects what a reader finds, so that every problem is told at once."""

from __future__ import annotations

from collections.abc import Iterable

from gangly._model.finding import Finding, Level

_MOST_SUGGESTIONS = 200  # they are slow, and past this many findings nobody reads them


class UnreadableError(Exception):
    """The one kind of problem after which reading cannot go on."""

    def __init__(self, code: str, message: str, remedy: str, line: int | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.remedy, self.line = code, message, remedy, line


class Report:
    def __init__(self, file: str | None = None, findings: Iterable[Finding] = ()) -> None:
        self.file = file
        self.findings = list(findings)
        self.lines: dict[str, int] = {}  # becomes `Origin.lines`

    def add(self, level: Level, code: str, message: str, remedy: str, line: int | None) -> None:
        self.findings.append(Finding(level, code, message, remedy, self.file, line))

    def suggest(self, word: str, known: Iterable[str]) -> str:
        return suggest(word, known) if len(self.findings) < _MOST_SUGGESTIONS else ""


def suggest(word: str, known: Iterable[str]) -> str:
    """A remedy for a word that is not among `known`: the nearest one, or all of them."""
    from difflib import get_close_matches

    by_spelling = {_folded(name): name for name in known}
    nearest = get_close_matches(_folded(word), by_spelling, n=1, cutoff=0.7)
    if nearest:
        return f"Did you mean `{by_spelling[nearest[0]]}`?"
    return f"Choose from: {', '.join(by_spelling.values())}." if by_spelling else "Remove it."


def _folded(word: str) -> str:
    return word[:100].lower().replace("_", "").replace("-", "")


def quoted(text: str) -> str:
    """The user's text for a message: short, and with nothing in it that a terminal obeys."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def named(key: str) -> str:
    return key if key and key.isprintable() and len(key) <= 80 else quoted(key)
