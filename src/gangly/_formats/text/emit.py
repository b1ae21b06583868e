"""Plain data as YAML that a person might have typed, and that every YAML version reads alike."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"
_LONGEST_FLOW = 60  # characters of a list that is written on one line

# What YAML 1.2 or Kubernetes' parser takes for a number or a flag, though PyYAML does not.
_NOT_TEXT = re.compile(r"[yn]|[-+]?(\d[\d_]*\.?[\d_]*|\.\d+)(e[-+]?\d+)?|[-+]?0[box][\w]+", re.I)
# What our own reader would take for a slip of an editor, and mend.
_LOOKS_MISTYPED = re.compile(r"[^\x20-\x7e]|^```")
_OTHER_BREAKS = re.compile("[\x85\u2028\u2029]")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def choose_scalar_style(self) -> str:
        style = super().choose_scalar_style()
        text = getattr(self.event, "value", "")
        return '"' if style == "'" and not re.search(r'["\\]', text) else style


def emit(documents: Sequence[Mapping[str, Any]]) -> str:
    """Keys stay in their order, nothing is folded, and there are no anchors."""
    text: str = yaml.serialize_all(
        map(_node, documents), Dumper=_Dumper, allow_unicode=True, width=sys.maxsize
    )
    return text


def _node(data: Any) -> yaml.Node:
    if isinstance(data, str):
        return yaml.ScalarNode(f"{_TAG}str", str(data), style=_style(data))
    if isinstance(data, Mapping):
        pairs = [(_node(key), _node(value)) for key, value in data.items()]
        return yaml.MappingNode(f"{_TAG}map", pairs, flow_style=False)
    if isinstance(data, list | tuple):
        return yaml.SequenceNode(f"{_TAG}seq", list(map(_node, data)), flow_style=_is_short(data))
    return yaml.representer.SafeRepresenter().represent_data(data)


def _style(text: str) -> str | None:
    if "\n" in text:
        return '"' if _OTHER_BREAKS.search(text) or not text.strip() else "|"
    return '"' if _NOT_TEXT.fullmatch(text) or _LOOKS_MISTYPED.search(text) else None


def _is_short(items: Sequence[Any]) -> bool:
    if any(not isinstance(item, str | int | float) or "\n" in str(item) for item in items):
        return False
    return len(", ".join(map(str, items))) <= _LONGEST_FLOW
