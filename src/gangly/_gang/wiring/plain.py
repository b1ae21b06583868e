"""No framework: each replica runs its command."""

from __future__ import annotations

from ..layout import Layout, Seat
from .common import Process, as_written, no_driver

HAS_SERVER = False
driver = no_driver


def wire(layout: Layout, seat: Seat) -> list[Process]:
    return as_written(seat)
