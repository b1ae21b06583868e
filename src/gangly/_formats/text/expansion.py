"""Expands references from one variable to another, within a limit."""

from __future__ import annotations

import re
from collections.abc import Mapping

from gangly._formats.text.cursor import Cursor
from gangly._formats.text.nodes import MAX_FILE_BYTES


class Expander:
    """`$$` gives `$`, and a reference to an unknown name stays as written.

    Variables that each repeat the one before grow exponentially, hence the budget.
    """

    def __init__(self, opening: str, closing: str) -> None:
        self._pattern = rf"\$\$|\${re.escape(opening)}([\w.-]+){re.escape(closing)}"
        self._budget = MAX_FILE_BYTES

    def references(self, text: str) -> list[str]:
        return [name for name in re.findall(self._pattern, text) if name]

    def expand(self, text: str, values: Mapping[str, str], place: Cursor) -> str:
        if "$" not in text or self._budget < 0:
            return text
        self._budget -= sum(len(values.get(name, "")) for name in self.references(text))
        if self._budget < 0:
            message = f"{place.path}: the variables that it refers to make it too large"
            place.error("too-large", message, "Look for variables that repeat each other.")
            return text
        return re.sub(self._pattern, lambda m: values.get(m[1], m[0]) if m[1] else "$", text)
