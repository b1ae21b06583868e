"""The commands of a shell script, with its variables expanded as far as that needs no shell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from gangly._formats.submarine.tokens import Piece, Token, tokens
from gangly._formats.text.nodes import MAX_EXPANDED_SIZE
from gangly._formats.text.report import Report, UnreadableError, named, quoted
from gangly._formats.text.templates import Blank, find_blank

_OPENERS = ("if", "case", "for", "while", "until", "{")
_CLOSERS = ("fi", "esac", "done", "}")
_KEYWORDS = (*_OPENERS, *_CLOSERS, "then", "elif", "else", "do", "!")
_DECLARERS = ("export", "local", "readonly", "declare")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=", re.ASCII)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?:(:?)([-=?])(.*))?\}", re.ASCII | re.DOTALL)


class Word(NamedTuple):
    text: str
    line: int = 0
    blank: Blank | None = None  # why part of it is not known, and so stays as written


def commands(text: str, environ: Mapping[str, str], report: Report) -> Iterator[list[Word]]:
    """Raises `UnreadableError`."""
    shell = _Shell(environ)
    pending: list[Token] = []
    for token in tokens(text, report):
        if token.pieces:
            pending.append(token)
            continue
        if words := shell.follow(pending, token.operator):
            yield words
        pending = []


class _Shell:
    """Keeps track of variables. One that is set only on some paths is not known afterwards."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._values = {name: Word(value) for name, value in environ.items()}
        self._blocks: list[set[str]] = []  # the names that each open `if`, loop or function set
        self._after_test = False
        self._size = 0

    def follow(self, command: Sequence[Token], operator: str) -> list[Word]:
        """Takes in a command, which ended with `operator`. Returns its words."""
        heads = [_plain(token) for token in command]
        keywords = list(takewhile(_KEYWORDS.__contains__, heads))
        for keyword in keywords:
            self._pass(keyword)
        command, heads = command[len(keywords) :], heads[len(keywords) :]
        program = heads[0] if heads else ""
        words: list[Word] = []
        if program in _DECLARERS or all(map(_ASSIGNMENT.match, map(_start, command))):
            for token in command:
                self._assign(token)
        else:
            words = [word for token in command for word in self._expand(token)]
        if keywords[-1:] == ["for"] or program == "read":
            self._doubt(heads[1:] if program == "read" else heads[:1])
        elif program == "unset":
            self._values.update(dict.fromkeys(heads[1:], Word("")))
        self._after_test = operator == "||" or (operator == "&&" and program in ("[", "[[", "test"))
        if operator == ";;":
            self._pass("else")
        return words

    def _pass(self, keyword: str) -> None:
        if self._blocks and keyword in (*_CLOSERS, "elif", "else"):
            self._doubt(list(self._blocks.pop()))
        if keyword in (*_OPENERS, "elif", "else"):
            self._blocks.append(set())

    def _doubt(self, names: Sequence[str]) -> None:
        for name in names:
            cause = f"${named(name)} is set by a branch, a loop or input, so its value is not known"
            blank = Blank("unknown-value", cause, "Set it once, before the command.")
            self._values[name] = Word(f"${{{name}}}", blank=blank)

    def _assign(self, token: Token) -> None:
        if match := _ASSIGNMENT.match(_start(token)):
            name = match[1]
            (word,) = self._expand(token, split=False)
            before = self._values.get(name, Word("")) if match[2] else Word("")
            text = before.text + word.text[match.end() :]
            self._count(before.text, token)
            self._values[name] = Word(text, blank=before.blank or word.blank)
            if self._blocks:
                self._blocks[-1].add(name)
            if self._after_test:
                self._doubt([name])

    def _expand(self, token: Token, *, split: bool = True) -> Iterator[Word]:
        parts: list[str] = []
        blank = None
        for position, piece in enumerate(token.pieces):
            if position == 0 and piece == Piece("~") and _start(token)[1:2] in ("", "/"):
                piece = Piece("${HOME:-~}", is_literal=False, is_quoted=True)
            value = Word(piece.text) if piece.is_literal else self._value(piece.text)
            self._count(value.text, token)
            blank = blank or value.blank
            if piece.is_literal or piece.is_quoted or value.blank or not split:
                parts.append(value.text)
                continue
            for number, field in enumerate(re.split(r"[ \t\n]+", value.text)):
                if number and parts:
                    yield Word("".join(parts), token.line, blank)
                    parts, blank = [], None
                parts += filter(None, [field])
        if parts:
            yield Word("".join(parts), token.line, blank)

    def _value(self, written: str) -> Word:
        match = _VARIABLE.fullmatch(written)
        if match is None:
            cause = f"{quoted(written)} needs a shell to work it out, and gangly runs none"
            remedy = "Write its value, or use a variable that you set before calling gangly."
            if written.startswith("<") and (placeholder := find_blank(written)):
                _, cause, remedy = placeholder
            return Word(written, blank=Blank("unknown-value", cause, remedy))
        name, colon, sign, default = match[1] or match[2], match[3], match[4], match[5]
        value = self._values.get(name)
        if value is not None and (value.text or not colon):
            return value
        if sign in ("-", "="):
            return self._default(name if sign == "=" else None, default)
        remedy = f"Set it in the file, or first: export {named(name)}=…"
        if name.isdigit():
            remedy = "gangly passes the script no arguments: use a named variable."
        return Word(written, blank=Blank("unset-variable", f"${named(name)} is not set", remedy))

    def _default(self, assigned: str | None, written: str) -> Word:
        bare = re.fullmatch(r'"([^"]*)"|([^"]*)', written)
        text = written if bare is None else bare[1] or bare[2] or ""
        if re.fullmatch(r"\$\w+|\$\{\w+\}", text):
            value = self._value(text)
        else:
            value = self._value(f"({text})") if re.search(r"""[$`'"\\]""", text) else Word(text)
        if assigned:
            self._values[assigned] = value
        return value

    def _count(self, text: str, token: Token) -> None:
        self._size += len(text)
        if self._size > MAX_EXPANDED_SIZE:
            message = f"with its variables written out, the file is over {MAX_EXPANDED_SIZE} bytes"
            raise UnreadableError("too-large", message, "Keep data in files.", token.line)


def _start(token: Token) -> str:
    """As much of a word as has neither quotes nor expansions."""
    plain = takewhile(lambda piece: piece.is_literal and not piece.is_quoted, token.pieces)
    return "".join(piece.text for piece in plain)


def _plain(token: Token) -> str:
    return "".join(piece.text for piece in token.pieces)
