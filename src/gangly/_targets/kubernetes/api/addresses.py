"""Refuses an address before anything connects to it."""

from __future__ import annotations

from urllib.parse import urlsplit

from gangly._targets.protocol import UnreachableError


def require_sound(url: str, subject: str) -> None:
    """A port above 65535 would wrap round to another. `url` may hold a password, so is not told."""
    try:
        parts = urlsplit(url)
        is_sound = bool(parts.scheme and parts.hostname) and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise UnreachableError(
            f"{subject} is not an address. Write it as https://HOST:PORT, with a port from 1 to "
            "65535."
        )
