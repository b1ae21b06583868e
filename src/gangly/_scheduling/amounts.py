"""Arithmetic on GPUs, CPU and memory together."""

from __future__ import annotations

from collections.abc import Iterable
from math import fsum, inf

from gangly._model.quantities import format_cpu, format_memory
from gangly._model.queue import Capability, Pool, Resources

Amount = tuple[float, float, float]  # as `Resources`, but it may be negative, infinite or a part
GPUS, CPU, MEMORY = KINDS = 0, 1, 2
NOTHING: Amount = (0, 0, 0)
ROUNDING = 1e-6  # ten times 0.1 cores must fit in one


def plus(a: Amount, b: Amount) -> Amount:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def minus(a: Amount, b: Amount) -> Amount:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def least(a: Amount, b: Amount) -> Amount:
    (a0, a1, a2), (b0, b1, b2) = a, b  # several times quicker than `min`
    return a0 if a0 < b0 else b0, a1 if a1 < b1 else b1, a2 if a2 < b2 else b2


def most(a: Amount, b: Amount) -> Amount:
    (a0, a1, a2), (b0, b1, b2) = a, b
    return a0 if a0 > b0 else b0, a1 if a1 > b1 else b1, a2 if a2 > b2 else b2


def total(amounts: Iterable[Amount]) -> Amount:
    """The same to the last bit in any order."""
    gpus, cpu, memory = tuple(zip(*amounts, strict=True)) or ((), (), ())
    return sum(gpus), fsum(cpu), sum(memory)


def lacking(needs: Amount, room: Amount) -> list[int]:
    """The kinds that do not fit. What is not asked for fits even where the room is overdrawn."""
    kinds = []
    for kind in KINDS:
        if needs[kind] and needs[kind] > room[kind] + ROUNDING:
            kinds.append(kind)
    return kinds


def size(pool: Pool) -> Amount:
    return len(pool.gpus), pool.cpu, pool.memory


def ceiling(capability: Capability) -> Amount:
    gpus, cpu, memory = (inf if limit is None else limit for limit in capability)
    return gpus, cpu, memory


def whole(amount: Amount) -> Resources:
    gpus, cpu, memory = most(amount, NOTHING)
    return Resources(int(gpus + ROUNDING), round(cpu, 6), int(memory))


def figure(kind: int, amount: Amount) -> str:
    gpus, cpu, memory = whole(least(amount, (2**63, 2**63, 2**63)))
    return (str(gpus), format_cpu(cpu), format_memory(memory) if memory else "0")[kind]


def spell(kind: int, amount: Amount) -> str:
    number = figure(kind, amount)
    if kind == MEMORY:
        return f"{number} of memory"
    return f"{number} {('GPU', 'core')[kind]}{'' if number == '1' else 's'}"
