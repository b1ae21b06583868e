"""Sums on a replica's numbers, as in `%gang.index/4+1%` or the host name `node-{index_mod4}`.

The steps are `+N`, `-N`, `*N`, `/N` and `_modN`, and are taken from left to right.
"""

from __future__ import annotations

import operator
import re
from typing import Callable, Iterator

_MOST_STEPS = 4
_STEP = r"(?:[-+*]|(?:/|_mod)(?=0*[1-9]))[0-9]{1,9}"

INDEX_IN_HOST = rf"\{{index(?:{_STEP}){{0,{_MOST_STEPS}}}\}}"


def _quotient(number: int, divisor: int) -> int:
    """Towards 0, as in the shell of a converted job."""
    return number // divisor if number >= 0 else -(-number // divisor)


_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "_mod": lambda number, divisor: number - _quotient(number, divisor) * divisor,
}


def readings(name: str) -> Iterator[tuple[str, str]]:
    """Each way to part it into a name and steps, fewest steps first: `gpu-2` may be a role."""
    end = len(name)
    yield name, ""
    for _ in range(_MOST_STEPS):
        match = re.compile(rf"{_STEP}$").search(name, max(end - 13, 1), end)
        if match is None:
            return
        end = match.start()
        yield name[:end], name[end:]


def each_step(steps: str) -> list[tuple[str, int]]:
    return [(sign, int(operand)) for sign, operand in re.findall(r"(\D+)(\d+)", steps)]


def calculated(number: int, steps: str) -> int:
    for sign, operand in each_step(steps):
        number = _OPERATORS[sign](number, operand)
    return number


def host_name(template: str, index: int) -> str:
    """A role's `hostname`, for one of its replicas."""
    return re.sub(INDEX_IN_HOST, lambda found: str(calculated(index, found[0][6:-1])), template)
