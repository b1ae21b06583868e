"""Carries the difference between two written manifests over to the one in the user's file."""

from __future__ import annotations

from typing import Any


def patched(own: Any, base: Any, new: Any) -> Any:
    """`own` wherever `base` and `new` agree. None stands for a field that is absent."""
    if base == new:
        return own
    if _are_named(own, base, new):
        merged = patched(*({each["name"]: each for each in some} for some in (own, base, new)))
        return list(merged.values())
    if not (isinstance(own, dict) and isinstance(new, dict)) or "containers" in new:
        return new  # a pod's parts refer to each other, so it is taken whole
    base = base if isinstance(base, dict) else {}
    merged = {key: patched(own.get(key), base.get(key), new.get(key)) for key in {**own, **new}}
    return {key: value for key, value in merged.items() if value is not None}


def _are_named(*lists: Any) -> bool:
    return all(
        isinstance(some, list) and all(isinstance(each, dict) and "name" in each for each in some)
        for some in lists
    )
