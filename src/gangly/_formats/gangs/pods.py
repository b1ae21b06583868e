"""A role's pods as a scheduler sees them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from gangly._formats.kubernetes.resources import parse_size
from gangly._model.job import Job, Role
from gangly._model.quantities import parse_cpu

Amounts = Counter[str]  # by resource: thousandths of a core for cpu, else whole units

_COUNTED_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")


class Pods(NamedTuple):
    role: Role
    at_once: int  # how many of them exist at the same time
    labels: Mapping[str, Any]
    annotations: Mapping[str, Any]
    spec: Mapping[str, Any]  # what the role does not hold itself
    scheduler: str | None

    @property
    def come_first(self) -> bool:
        """Whether their controller creates them without waiting for others."""
        return not (self.role.rules.after_ready or self.role.rules.after_success)


def pods_of(job: Job) -> list[Pods]:
    """Of each role that has any."""
    shared = section_of(job).get("scheduler")
    found = []
    for role in (role for role in job.roles if role.replicas):
        labels, annotations, spec = (
            mapping(section_of(role).get(key)) for key in ("labels", "annotations", "pod")
        )
        at_once = min(role.rules.parallelism or role.replicas, role.replicas)
        scheduler = spec.get("schedulerName") or shared
        found.append(Pods(role, at_once, labels, annotations, spec, scheduler and str(scheduler)))
    return found


def section_of(holder: Job | Role) -> dict[str, Any]:
    return mapping(holder.sections.get("kubernetes"))


def mapping(data: Any) -> dict[str, Any]:
    """Data of the wrong type is for the readers to report."""
    return data if isinstance(data, dict) else {}


def sequence(data: Any) -> list[Any]:
    return data if isinstance(data, list) else []


def requests_of(pods: Pods) -> Amounts:
    """What one pod asks of a node, by Kubernetes' own arithmetic."""
    sidecars, peak = Amounts(), Amounts()
    for container in sequence(pods.spec.get("initContainers")):
        if mapping(container).get("restartPolicy") == "Always":
            sidecars += _requested(container)
        else:
            peak |= sidecars + _requested(container)
    others = map(_requested, sequence(pods.spec.get("containers")))
    total = sum(others, _of_first_container(pods.role) + sidecars) | peak
    whole = mapping(pods.spec.get("resources"))
    total = Amounts({**amounts(whole.get("limits")), **total, **amounts(whole.get("requests"))})
    return total + amounts(pods.spec.get("overhead"))


def _of_first_container(role: Role) -> Amounts:
    section = section_of(role)
    held = {
        "cpu": round((role.cpu or 0) * 1000),
        "memory": role.memory or 0,
        str(section.get("gpu_resource", "nvidia.com/gpu")): role.gpus,
    }
    return Amounts({**_requested(section.get("container")), **held})


def _requested(container: Any) -> Amounts:
    resources = mapping(mapping(container).get("resources"))
    return Amounts({**amounts(resources.get("limits")), **amounts(resources.get("requests"))})


def amounts(quantities: Any) -> Amounts:
    """Without those that are no quantity."""
    found = Amounts()
    for name, value in mapping(quantities).items():
        with suppress(ValueError):
            if name == "cpu":
                found[name] = round(parse_cpu(str(value)) * 1000)
            else:
                found[name] = parse_size(str(value))
    return found


def quantity(name: str, amount: int) -> str:
    """The exact amount, as Kubernetes spells it."""
    if name == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    spellings = [str(amount)]
    if name.startswith(_COUNTED_IN_BYTES):
        for power, prefix in enumerate("KMGTP", 1):
            for base, suffix in ((1000, prefix.replace("K", "k")), (1024, f"{prefix}i")):
                if amount and amount % base**power == 0:
                    spellings.append(f"{amount // base**power}{suffix}")
    return min(reversed(spellings), key=len)
