"""Hides values that look like secrets wherever a job is shown."""

from __future__ import annotations

import re
from typing import Any

MASK = "***"

_SECRET = r"(?:token|secret|password|passwd|credentials?|(?:api|access|private|secret)[_-]?key)"
_SECRET_NAME = rf"(?i)(?:^|[_-]){_SECRET}$"
_ASSIGNED = rf"""(?i)({_SECRET}=|--[\w-]*{_SECRET} +)("[^"]*"|'[^']*'|\S+)"""
_IN_URL = r"(://[^/\s:@]+:)[^/\s@]+(?=@)"


def masked(data: Any, name: str = "") -> Any:
    """A copy of JSON data, found under the key or after the flag `name`."""
    if isinstance(data, dict):
        return {key: masked(value, key) for key, value in data.items()}
    if isinstance(data, list):
        flags = [item if isinstance(item, str) and item.startswith("-") else "" for item in data]
        return [masked(item, flag) for item, flag in zip(data, ["", *flags], strict=False)]
    if not isinstance(data, str):
        return data
    if data and re.search(_SECRET_NAME, name):
        return MASK
    return re.sub(_IN_URL, rf"\1{MASK}", re.sub(_ASSIGNED, rf"\1{MASK}", data))


def without_secret_objects(text: str) -> str:
    """A job file with any Kubernetes Secret in it blanked, and its other lines where they were."""
    if "Secret" not in text:
        return text
    documents = re.split(r"(?m)^(?=---)", text)
    is_secret = re.compile(r"""\bkind["']?\s*:\s*["']?Secret\b""").search
    return "".join("\n" * part.count("\n") if is_secret(part) else part for part in documents)
