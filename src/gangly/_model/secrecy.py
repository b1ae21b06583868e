"""Hides values that look like secrets wherever a job is shown."""

from __future__ import annotations

import re
from typing import Any

MASK = "***"

_SECRET = r"(?:token|secret|password|passwd|credentials?|(?:api|access|private|secret)[_-]?key)"
_SECRET_NAME = re.compile(rf"(?:^|[_-]){_SECRET}$", re.IGNORECASE)
_ASSIGNED = re.compile(rf"""({_SECRET}=|--[\w-]*{_SECRET} +)("[^"]*"|'[^']*'|\S+)""", re.IGNORECASE)
_IN_URL = re.compile(r"(://[^/\s:@]+:)[^/\s@]+(?=@)")


def masked(data: Any, name: str = "") -> Any:
    """A copy of JSON data, found under the key or after the flag `name`."""
    if isinstance(data, dict):
        return {key: masked(value, key) for key, value in data.items()}
    if isinstance(data, list):
        flags = [item if isinstance(item, str) and item.startswith("-") else "" for item in data]
        return [masked(item, flag) for item, flag in zip(data, ["", *flags], strict=False)]
    if not isinstance(data, str):
        return data
    if data and _SECRET_NAME.search(name):
        return MASK
    return _IN_URL.sub(rf"\1{MASK}", _ASSIGNED.sub(rf"\1{MASK}", data))
