"""When Ctrl-C and SIGTERM may break into a submission: only during its long waits."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)

_thread = threading.local()


@contextmanager
def held() -> Iterator[None]:
    """They stay blocked afterwards, until the caller is ready to act on them."""
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    _thread.holds = True
    try:
        yield
    finally:
        _thread.holds = False


@contextmanager
def allowed() -> Iterator[None]:
    """A held signal raises `KeyboardInterrupt` with its number. Otherwise nothing changes."""
    if not getattr(_thread, "holds", False):
        yield
        return
    before = {number: signal.signal(number, _interrupt) for number in SIGNALS}
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        for number, handler in before.items():
            signal.signal(number, handler)


def _interrupt(number: int, _: object) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # a second one must not break the undoing
    raise KeyboardInterrupt(number)
