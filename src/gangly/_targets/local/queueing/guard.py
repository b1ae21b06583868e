"""What a run's guard becomes when the agent dies. The claim is held until this has cleared up."""

from __future__ import annotations

from gangly._targets.local.queueing import recovery
from gangly._targets.local.queueing.house import House
from gangly._targets.protocol import Site


def main(home: str, config: str) -> None:
    recovery.tend(House(Site(home, config)))
