"""Text back to bytes, the way that its file was saved."""

from __future__ import annotations

import codecs
import json
import re
from collections import Counter, defaultdict, deque

_MARKS = {  # UTF-32's begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def saved_like(original: bytes, text: str) -> bytes:
    """With the original's encoding and byte order mark, and each line with the end that it had."""
    mark = next((mark for mark in _MARKS if original.startswith(mark)), b"")
    encoding = _MARKS.get(mark) or json.detect_encoding(original)
    parts = re.split(r"(\r\n|\r|\n)", original[len(mark) :].decode(encoding))
    *lines, last = text.split("\n")
    ends = parts[1::2]
    if len(ends) != len(lines):
        ends = _ends_by_content(parts[::2], ends, lines)
    whole = "".join(line + end for line, end in zip(lines, ends, strict=True)) + last
    return mark + whole.encode(encoding)


def _ends_by_content(old: list[str], ends: list[str], new: list[str]) -> list[str]:
    usual = Counter(ends or ["\n"]).most_common(1)[0][0]
    known: defaultdict[str, deque[str]] = defaultdict(deque)
    for line, end in zip(old, ends, strict=False):
        known[line].append(end)
    return [known[line].popleft() if known[line] else usual for line in new]
