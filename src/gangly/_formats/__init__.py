"""Job files of every dialect to `Job`s and findings, and back. Nothing here does I/O."""

from gangly._formats.files import read
from gangly._formats.own.document import from_document, to_document
from gangly._formats.own.override import override
from gangly._formats.reading import Context, Reading
from gangly._formats.text.nodes import MAX_FILE_BYTES

__all__ = [
    "MAX_FILE_BYTES",
    "Context",
    "Reading",
    "from_document",
    "override",
    "read",
    "to_document",
]
