"""Makes a text say something else by changing as little as it can, so that comments stay."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import yaml

from gangly._formats.text.compose import compose
from gangly._formats.text.nodes import Entry, Node, Span
from gangly._formats.text.parse import Parsed
from gangly._formats.text.report import Report, UnreadableError
from gangly._formats.text.trees import as_tree, block_text, flow_text, tree_of

_BREAK = "[\n\x85\u2028\u2029]"  # what the parser counts lines by
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+(?:#.*\s+)*)*")
_REST_OF_LINE = re.compile(r".*")


def rewritten(parsed: Parsed, trees: Sequence[Any]) -> str | None:
    """Text whose documents read as `trees`, or None where small edits cannot make one."""
    wanted = [as_tree(tree) for tree in trees]
    editor = _Editor(parsed.text)
    for document, tree in zip(parsed.documents, wanted, strict=True):
        editor.change(document, tree, None, flow=False)
    text = editor.result()
    try:
        return text if list(map(tree_of, compose(text, Report()))) == wanted else None
    except (yaml.YAMLError, UnreadableError):
        return None


def keeps_comments(old: str, new: str) -> bool:
    before, after = (Counter(re.findall(r"(?<!\S)#.*", text)) for text in (old, new))
    return before <= after


def offsets_of_lines(text: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer(_BREAK, text)), len(text)]


class _Editor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = offsets_of_lines(text)
        self.splices: list[tuple[int, int, str]] = []
        self.becomes: dict[Span | None, Any] = {}  # which is what each alias will stand for

    def result(self) -> str:
        pieces, position = [], 0
        for start, end, new in sorted(self.splices, key=lambda splice: splice[:2]):
            pieces += [self.text[position:start], new]
            position = max(position, end)
        return "".join([*pieces, self.text[position:]])

    def change(self, node: Node, wanted: Any, key: Node | None, flow: bool) -> None:
        """`key` is the node's own, and `flow` says whether it stands inside brackets."""
        if node.alias:
            if wanted != self._shared(node):
                self._replace(node, wanted, key, flow)
            return
        self.becomes[node.span] = wanted
        if isinstance(node.value, dict) and isinstance(wanted, dict) and node.value and wanted:
            self._change_mapping(node, wanted)
        elif isinstance(node.value, list) and _extends(wanted, node.value):
            self._change_list(node, node.value, wanted)
        elif tree_of(node) != wanted:
            self._replace(node, wanted, key, flow)

    def _shared(self, node: Node) -> Any:
        return self.becomes[node.span] if node.span in self.becomes else tree_of(node)

    def _change_mapping(self, node: Node, wanted: dict[str, Any]) -> None:
        flow, own = self._is_flow(node), self._own_entries(node)
        added = {
            name: value
            for name, value in wanted.items()
            if name not in own
            and (name not in node.entries or value != self._shared(node.entries[name].value))
        }
        successors = dict(zip(node.entries, wanted, strict=False))
        for name, (key, value) in own.items():
            if name in wanted:
                self.change(value, wanted[name], key, flow)
            elif (new := successors.get(name)) in added:
                self._splice(key, self._in_style_of(key, new))
                self.change(value, added.pop(new), key, flow)
            else:
                self._remove(key, value, flow)
        if added:
            self._add(node, added, first=flow or next(iter(wanted)) in added)

    def _change_list(self, node: Node, items: list[Node], wanted: list[Any]) -> None:
        more = len(wanted) - len(items)
        if more:
            self._add(node, wanted[:more], first=True)
        for item, tree in zip(items, wanted[more:], strict=True):
            self.change(item, tree, None, self._is_flow(node))

    def _add(self, node: Node, more: Any, first: bool) -> None:
        start = self._start(node)
        if self._is_flow(node):
            gap = re.match(r"\s*", self.text[start + 1 : start + 200])
            lead = gap[0] if gap else ""
            new = f"{lead}{flow_text(more)[1:-1]},{'' if lead else ' '}"
            self.splices.append((start + 1, start + 1, new))
            return
        margin = "\n" + " " * self._column(start)
        new = _indented(block_text(more), margin)
        at = start if first else self._line_end(self._end(node))
        self.splices.append((at, at, new + margin if first else margin + new))

    def _remove(self, key: Node, value: Node, flow: bool) -> None:
        start, end = self._start(key), max(self._end(key) + 1, self._end(value))
        if flow:
            if comma := re.compile(r"\s*,\s*").match(self.text, end):
                end = comma.end()
            else:
                start = len(self.text[:start].rstrip().removesuffix(","))
        elif (line_end := self._line_end(end)) > end and self.text[end:line_end].strip():
            end = self.text.index("#", end) if "#" in self.text[end:line_end] else end
        elif self.text[start - self._column(start) : start].strip():  # it follows a dash
            end = len(self.text) - len(self.text[end:].lstrip())
        else:
            start, end = max(start - self._column(start) - 1, 0), line_end
        self.splices.append((start, end, ""))

    def _replace(self, node: Node, wanted: Any, key: Node | None, flow: bool) -> None:
        is_scalar = not isinstance(wanted, dict | list) or not wanted
        one_line = is_scalar and not (isinstance(wanted, str) and "\n" in wanted)
        if key is None or flow or (one_line and (node.value or not node.plain)):
            self._splice(node, flow_text(wanted) if flow else self._in_style_of(node, wanted))
            return
        margin, end = "\n" + " " * self._column(self._start(key)), self._end(node)
        head, *body = block_text({"k": wanted})[1:].split("\n", 1)
        comment = self.text[end : self._line_end(end)]
        new = _indented("\n".join([head + comment, *body]), margin)
        self.splices.append((self._end(key), self._line_end(end), new))

    def _splice(self, node: Node, new: str) -> None:
        self.splices.append((self._start(node), self._end(node), new))

    def _in_style_of(self, node: Node, wanted: Any) -> str:
        was_quoted = self.text.startswith(('"', "'"), self._start(node))
        is_word = isinstance(wanted, str) and re.fullmatch(r"[A-Za-z][\w./-]*", wanted)
        if is_word and not was_quoted and block_text(wanted) == wanted:
            return str(wanted)
        return flow_text(wanted)

    def _own_entries(self, node: Node) -> dict[str, Entry]:
        """Without those that `<<` brought in."""
        start = self._start(node)
        return {
            name: entry for name, entry in node.entries.items() if self._start(entry.key) >= start
        }

    def _is_flow(self, node: Node) -> bool:
        return self.text.startswith(("{", "["), self._start(node))

    def _start(self, node: Node) -> int:
        """Past its anchor and tag."""
        span = node.alias or node.span
        assert span is not None
        start = self.lines[span.line - 1] + span.column
        match = _PROPERTIES.match(self.text, start)
        return match.end() if match else start

    def _end(self, node: Node) -> int:
        """Past its last character. The parser's own mark lies after the comments that follow."""
        if not (node.alias or isinstance(node.value, str) or self._is_flow(node)):
            pairs = self._own_entries(node).values()
            parts = node.value[-1:] if isinstance(node.value, list) else sum(pairs, ())
            return max(map(self._end, parts), default=self._start(node))
        span = node.alias or node.span
        assert span is not None
        end = self.lines[span.end_line - 1] + span.end_column
        while end and self.text[end - 1 : end] == "\n":  # after a block of text
            end -= 1
        return end

    def _column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1

    def _line_end(self, offset: int) -> int:
        match = _REST_OF_LINE.match(self.text, offset)
        return match.end() if match else offset


def _extends(wanted: Any, items: list[Node]) -> bool:
    """Whether `wanted` may be these items, changed, with new ones in front."""
    return isinstance(wanted, list) and 0 < len(items) <= len(wanted)


def _indented(text: str, margin: str) -> str:
    return re.sub(r"\n(?=.)", margin, text)
