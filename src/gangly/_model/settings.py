"""What a user, or whoever shares out a machine, has set."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gangly._model.finding import Finding
from gangly._model.queue import Queue

LOCAL = "local"
DEFAULT_QUEUE = "default"


class Capacity(NamedTuple):
    """How much of a machine is handed out. None: all that is detected."""

    cpu: float | None = None
    memory: int | None = None
    gpus: int | tuple[str, ...] | None = None  # a count, or indexes and UUIDs


class HouseRules(NamedTuple):
    """What one machine offers, and through which queues."""

    capacity: Capacity = Capacity()
    queues: tuple[Queue, ...] = ()

    def all_queues(self) -> tuple[Queue, ...]:
        """There is always one for the jobs that name none."""
        has_default = any(queue.name == DEFAULT_QUEUE for queue in self.queues)
        return self.queues if has_default else (Queue(DEFAULT_QUEUE), *self.queues)


class TargetSettings(NamedTuple):
    kind: str = LOCAL
    rules: HouseRules = HouseRules()
    defaults: Mapping[str, Any] = {}  # keys of our own job file


class Settings(NamedTuple):
    default: str = LOCAL
    targets: Mapping[str, TargetSettings] = {}
    findings: tuple[Finding, ...] = ()

    def of(self, target: str) -> TargetSettings:
        return self.targets.get(target, TargetSettings())
