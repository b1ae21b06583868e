"""Asks slow things at the same time, in threads that never hold up the process's exit."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def side_by_side(
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    at_once: int,
    seconds: float | None = None,
) -> dict[int, _Result]:
    """The results by position, without those that took too long. Raises the first error."""
    queue = deque(enumerate(items))
    results: dict[int, _Result] = {}
    errors: list[Exception] = []

    def worker() -> None:
        while not errors:
            try:
                position, item = queue.popleft()
            except IndexError:
                return
            try:
                results[position] = work(item)
            except Exception as error:
                errors.append(error)

    deadline = None if seconds is None else time.monotonic() + seconds
    threads = [threading.Thread(target=worker, daemon=True) for _ in items[:at_once]]
    for thread in threads:
        thread.start()
    try:
        for thread in threads:
            thread.join(deadline and max(deadline - time.monotonic(), 0))
    finally:
        queue.clear()
    if errors:
        raise errors[0]
    return dict(results)
