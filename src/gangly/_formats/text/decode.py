"""Bytes to text, however an editor saved them."""

from __future__ import annotations

import json

from gangly._formats.text.nodes import MAX_FILE_BYTES, MAX_LINES
from gangly._formats.text.report import UnreadableError
from gangly._model.quantities import format_memory

_TOO_LARGE = "Keep data and code in files of their own."


def decode(data: bytes) -> str:
    if len(data) > MAX_FILE_BYTES:
        message = f"the file is larger than {format_memory(MAX_FILE_BYTES)}, the limit for a job"
        raise UnreadableError("too-large", message, _TOO_LARGE)
    encoding = json.detect_encoding(data)  # YAML tells its encodings apart just as JSON does
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        message = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}"
        line = error.object.count(b"\n", 0, error.start) + 1
        remedy = "If this is the job file, save it as UTF-8."
        raise UnreadableError("not-text", message, remedy, line) from None
    # Joining files with `cat` leaves their byte order marks at the start of a line.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    if text.count("\n") > MAX_LINES:
        message = f"the file has more than {MAX_LINES} lines, the limit for a job"
        raise UnreadableError("too-large", message, _TOO_LARGE)
    return text
