"""What a command starts, as far as that can be told without running it."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from ..plan import Command

_TOKEN = (
    r"(?P<comment>(?<![^\s;&|(])#[^\n]*)|(?P<end>[;&|()`\n])"
    r"""|(?P<word>(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s;&|()`])+)"""
)
_KEYWORD = r"if|then|elif|else|while|until|do|!|\{|\w+=.*"
# Anything else may be a wrapper, such as `uv run`, `timeout` or `nsys profile`.
_STARTS_NOTHING = r"echo|printf|which|type|hash|test|\[\[?|:|cat|ls|grep|pgrep|pkill|pip3?|apt.*"


def text_of(command: Command | None) -> str:
    return command if isinstance(command, str) else " ".join(command or ())


def calls(command: Command | None, programs: str) -> bool:
    """Whether `command` starts one of `programs`, a regular expression."""
    return arguments_of(command, programs) is not None


def arguments_of(command: Command | None, programs: str) -> Sequence[str] | None:
    """Of the first of `programs` that it starts."""
    if not command or not re.search(programs, text_of(command)):
        return None
    for words in _simple_commands(command) if isinstance(command, str) else [command]:
        found = _called(words, programs)
        if found is not None:
            return found
    return None


def _called(words: Sequence[str], programs: str) -> Sequence[str] | None:
    while words and re.fullmatch(_KEYWORD, words[0], re.DOTALL):
        words = words[1:]
    if not words or re.fullmatch(_STARTS_NOTHING, words[0]) or [*words[:2]] == ["command", "-v"]:
        return None
    for at, word in enumerate(words):
        if re.match(rf"(?:\S*/)?(?:{programs})(?:\n|$)", "\n".join(words[at : at + 2])):
            return words[at + 1 :]
        if at and re.fullmatch(r"-\w*c|eval", words[at - 1]):
            script = arguments_of(word, programs)
            if script is not None:
                return script
        if word.endswith(".py"):  # the rest are that script's own
            break
    return None


def _simple_commands(script: str) -> Iterator[list[str]]:
    words: list[str] = []
    for token in re.finditer(_TOKEN, script.replace("\\\n", " ") + "\n", re.DOTALL):
        if token["word"]:
            words.append(re.sub(r"""(?s)'(.*?)'|"(.*?)(?<!\\)\"""", r"\1\2", token["word"]))
        elif token["end"]:
            yield words
            words = []
