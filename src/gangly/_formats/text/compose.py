"""Builds nodes from the YAML parser's events.

PyYAML's own composer recurses in C, so a deep file would crash the interpreter before any limit
could be applied. Its parser does not, and does the slow part.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from gangly._formats.text.nodes import MAX_DEPTH, MAX_EXPANDED_SIZE, Entry, Node, Span, too_deep
from gangly._formats.text.report import Report, UnreadableError, named
from gangly._model.finding import Level

Loader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_NODE_SIZE = 16  # what a node counts for besides its text, so that empty ones add up too


class _Anchored(NamedTuple):
    node: Node
    size: int
    height: int


def compose(text: str, report: Report) -> list[Node]:
    """One node per document. Raises `yaml.YAMLError` or `UnreadableError`."""
    events = yaml.parse(text, Loader)
    composer = _Composer(events, report)
    starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
    return [composer.node(next(events), 0) for _ in starts]


class _Composer:
    def __init__(self, events: Iterator[Any], report: Report) -> None:
        self.events = events
        self.report = report
        self.anchors: dict[str, _Anchored] = {}
        self.size = 0
        self.deepest = 0

    def node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), depth, line)._replace(alias=_span(event, event))
        if event.anchor is None:
            return self._written(event, depth, line)
        size, deepest, self.deepest = self.size, self.deepest, depth
        node = self._written(event, depth, line)
        self.anchors[event.anchor] = _Anchored(node, self.size - size, self.deepest - depth)
        self.deepest = max(self.deepest, deepest)
        return node

    def _count(self, size: int, depth: int, line: int) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise too_deep(line)
        if self.size > MAX_EXPANDED_SIZE:
            message = "with its aliases written out, the file is too large to be a job"
            raise UnreadableError("too-large", message, "Use fewer nested aliases.", line)

    def _alias(self, name: str, depth: int, line: int) -> Node:
        if name not in self.anchors:
            message = f"`*{named(name)}` refers to no finished anchor above it"
            remedy = f"Define `&{named(name)}` first, or put the text in quotes."
            raise UnreadableError("syntax", message, remedy, line)
        node, size, height = self.anchors[name]
        self._count(size, depth + height, line)
        return node

    def _written(self, event: Any, depth: int, line: int) -> Node:
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            message = f"YAML takes `{named(event.tag)}` for a tag, and leaves it out of the value"
            self.report.add(Level.WARNING, "yaml-tag", message, "Put the value in quotes.", line)
        if isinstance(event, yaml.ScalarEvent):
            self._count(_NODE_SIZE + len(event.value), depth, line)
            plain = not event.style and event.tag != "tag:yaml.org,2002:str"
            return Node(event.value, plain, _span(event, event))
        self._count(_NODE_SIZE, depth, line)
        children = []
        while not isinstance(last := next(self.events), yaml.CollectionEndEvent):
            children.append(self.node(last, depth + 1))
        is_list = isinstance(event, yaml.SequenceStartEvent)
        return Node(children if is_list else self._entries(children), False, _span(event, last))

    def _entries(self, children: list[Node]) -> dict[str, Entry]:
        merged: dict[str, Entry] = {}
        written: dict[str, Entry] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                message = "a list or mapping stands where a key should"
                raise UnreadableError("syntax", message, "If it is text, quote it.", key.line)
            if key.plain and key.value == "<<":
                merged = _merged(value, key.line) | merged
                continue
            if first := written.get(key.value):
                message = f"`{named(key.value)}` is also on line {first.key.line}; the last wins"
                self.report.add(Level.WARNING, "duplicate-key", message, "Remove one.", key.line)
            written[key.value] = Entry(key, value)
        return merged | written


def _merged(value: Node, line: int | None) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for source in value.value if isinstance(value.value, list) else [value]:
        if not isinstance(source.value, dict):
            message = "`<<` can merge only mappings"
            raise UnreadableError("syntax", message, "Write `<<: *ANCHOR`.", line)
        entries = source.value | entries
    return entries


def _span(first: Any, last: Any) -> Span:
    start, end = first.start_mark, last.end_mark
    return Span(start.line + 1, start.column, end.line + 1, end.column)
